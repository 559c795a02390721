import json
import random
import shutil
import struct

import pytest
from checkpoints import CORPUS

FILES = """safetensors/a.safetensors torch-state-dict/a.pt torch-legacy/a.pth npy-v1/a.npy npz/a.npz
pickle-numpy-5/a.pkl flax-msgpack/a.msgpack gguf/a.gguf hdf5/a.h5 keras/a.keras onnx/a.onnx"""


def safetensors(data=b"", **entries):
    header = json.dumps(entries).encode()
    return struct.pack("<Q", len(header)) + header + data


def floats(shape, begin, end, dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def npy(header):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def doubling_pickle(levels):
    tree = b"\x80\2Pid\n" + b"2\x86" * levels
    return tree + b"."


BAD_FILES = {
    "HTML": b"<!DOCTYPE html><html>Not found</html>",
    "a 7z archive": b"7z\xbc\xaf\x27\x1c" + bytes(100),
    "zeros": bytes(9000),
    "text": b"epoch,loss\n1,0.5\n2,0.4\n",
    "bytes of header, past the limit": struct.pack("<Q", 2**40) + b'{"w": {}}',
    "but 4 bytes of data": safetensors(bytes(4), w=floats([9], 0, 4)),
    "overlaps": safetensors(bytes(8), a=floats([2], 0, 8), b=floats([1], 4, 8)),
    "gap": safetensors(bytes(8), w=floats([1], 4, 8)),
    "but 9 follow": safetensors(bytes(9), w=floats([1], 0, 4)),
    "negative size": safetensors(w=floats([-1], 0, 0)),
    "elements in one tensor, past the limit": safetensors(w=floats([2**32, 2**32], 0, 0)),
    "axes in a shape, past the limit": safetensors(bytes(4), w=floats([1] * 65, 0, 4)),
    "'F3' is unknown": safetensors(bytes(4), w=floats([1], 0, 4, "F3")),
    "truncated": npy(b"{'descr': '<f4', 'fortran_order': False, 'shape': (99999999,)}"),
    "levels of nesting, past the limit": b"\x80\2N" + b"\x85" * 100_000 + b".",
    "201 levels of nesting": npy(b"[" * 9000),
    "past the limit": doubling_pickle(60),
    "tensors, past the limit": b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0),
    "outside its folder": json.dumps({"weight_map": {"w": "../secret"}}).encode(),
    "it is an index": json.dumps({"weight_map": {"w": "bad"}}).encode(),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_names_its_cause(work, message):
    (work.folder / "bad").write_bytes(BAD_FILES[message])
    result = work.report("diff", "bad", "bad")
    assert result.status == 2
    assert message in result["error"]


@pytest.mark.parametrize("name", FILES.split())
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.9])
def test_a_cut_file_is_called_truncated(work, name, kept):
    whole = (CORPUS / name).read_bytes()
    (work.folder / "cut").write_bytes(whole[: int(len(whole) * kept)])
    result = work.report("diff", "cut", "cut")
    assert result.status == 2
    assert "truncated" in result["error"]


@pytest.mark.parametrize(
    ("case", "part"),
    [
        ("dcp-two-ranks/a", "__1_0.distcp"),
        ("dcp-two-ranks/a", ".metadata"),
        ("tensorflow-checkpoint/a", "ckpt-1.data-00000-of-00001"),
        ("tensorflow-checkpoint/a", "ckpt-1.index"),
        ("bin-sharded/a", "pytorch_model-00002-of-00003.bin"),
        ("onnx-external", "a.onnx.data"),
    ],
)
def test_a_cut_or_lost_part_is_an_error(work, case, part):
    shutil.copytree(CORPUS / case, work.folder / "a")
    path = work.folder / "a" / part
    path.write_bytes(path.read_bytes()[:-60])
    assert "truncated" in work.report("diff", "a", "a")["error"]
    path.unlink()
    error = work.report("diff", "a", "a")["error"]
    assert part in error
    assert "missing" in error


def test_damage_that_stops_the_hdf5_library_does_not_stop_traindiff(work):
    whole = (CORPUS / "hdf5-gzip" / "a.h5").read_bytes()
    chance = random.Random(0)
    statuses = set()
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(20):
            damaged[chance.randrange(8, len(whole))] = chance.randrange(256)
        (work.folder / "bad.h5").write_bytes(damaged)
        statuses.add(work.run("diff", "bad.h5", CORPUS / "hdf5-gzip" / "a.h5").status)
    assert {2} <= statuses <= {0, 1, 2}
