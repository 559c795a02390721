"""Checkpoints inside compressed files and archives."""

import base64
import gzip
import io
import json
import os
import pickle
import shutil
import subprocess
import tarfile
import time
import uuid
import zipfile

import joblib
import numpy as np
import pytest
from checkpoints import CORPUS, contents, differing, noise
from packings import ARCHIVES, NESTED, STREAMS, through
from safetensors.numpy import save_file

PACKINGS = STREAMS | ARCHIVES | NESTED
FILES = [
    "safetensors/a.safetensors",
    "torch-state-dict/a.pt",
    "torch-legacy/a.pth",
    "torchscript/a.pt",
    "npy-v1/a.npy",
    "npz/a.npz",
    "pickle-numpy-5/a.pkl",
    "flax-msgpack/a.msgpack",
    "gguf/a.gguf",
    "hdf5/a.h5",
    "hdf5-gzip/a.h5",
    "keras/a.keras",
    "onnx/a.onnx",
]
FOLDERS = [
    "transformers-folder",
    "bin-sharded",
    "dcp-two-ranks",
    "orbax-manager",
    "orbax-ocdbt",
    "orbax-plain",
    "tensorflow-checkpoint",
]


def weights(flipped=False, size=400_000):
    """Too many to stay in memory once they are unpacked."""
    arrays = {"bias": noise(7), "weight": noise(size)}
    arrays["weight"].view(np.uint32)[-3] ^= flipped
    return arrays


def model(work, name, flipped=False, size=400_000):
    path = work.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(weights(flipped, size), path)
    return path


def tar_of(path, **members):
    with tarfile.open(path, "w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def verdict(work, a, b, *options):
    result = work.report("diff", *options, a, b)
    return result["verdict"] if result.status < 2 else result


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_packed_form_is_its_bare_checkpoint_and_shows_a_flipped_bit(work, packing):
    size = 400_000 if packing in ("gzip", "zstd", "lz4", "tar", "stored zip", "zip") else 5000
    bare = model(work, "a/model.safetensors", size=size)
    packed = PACKINGS[packing](bare)
    flipped = PACKINGS[packing](model(work, "b/model.safetensors", True, size))

    assert verdict(work, bare, packed) == "identical"
    assert work.run("hash", packed).stdout == work.run("hash", bare).stdout
    for sound in (bare, packed):
        (row,) = work.report("diff", sound, flipped)["differing"]
        assert (row["name"], row["mismatched"], row["max_ulp"]) == ("weight", 1, 1)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("packing", ["zstd", "tar", "zip"])
def test_every_format_can_be_packed(work, name, packing):
    bare = work.folder / name.split("/")[1]
    shutil.copy(CORPUS / name, bare)

    assert work.run("hash", PACKINGS[packing](bare)).stdout == work.run("hash", bare).stdout != ""


@pytest.mark.parametrize("case", FOLDERS)
@pytest.mark.parametrize("packing", ["tgz", "zip"])
def test_a_packed_folder_compares_as_the_folder(work, case, packing):
    a, b = (shutil.copytree(CORPUS / case / side, work.folder / side) for side in "ab")
    packed_a, packed_b = ARCHIVES[packing](a), ARCHIVES[packing](b)

    assert verdict(work, a, packed_a) == "identical"
    bare, packed = work.report("diff", a, b), work.report("diff", packed_a, packed_b)
    assert (packed["verdict"], differing(packed)) == (bare["verdict"], differing(bare))


@pytest.mark.parametrize("inside", [".", "home/me/runs/first"])
def test_the_folders_around_a_packed_run_do_not_count(work, inside):
    model(work, "run/checkpoint-5/model.safetensors", size=9)
    work.write("run/checkpoint-5/config.json", '{"layers": 2}')
    with tarfile.open(work.folder / "run.tar", "w") as archive:
        archive.add(work.folder / "run", inside)

    assert verdict(work, "run", "run.tar") == "identical"
    work.write("run/checkpoint-5/config.json", '{"layers": 3}')
    assert verdict(work, "run", "run.tar") == "different"


@pytest.mark.parametrize("method", ["zlib", "gzip", "bz2", "lzma", "xz"])
def test_compressed_joblib(work, method):
    joblib.dump(weights(size=99), work.folder / "a.joblib", compress=(method, 3))

    assert work.run("hash", "a.joblib").stdout == work.run("hash", model(work, "a", size=99)).stdout


def test_the_files_of_a_sharded_model_may_be_compressed_one_by_one(work):
    shutil.copytree(CORPUS / "safetensors-sharded" / "a", work.folder / "a")
    subprocess.run(["gzip", "-r", work.folder / "a"], check=True)

    assert contents(work, "a") == contents(work, CORPUS / "safetensors-sharded" / "a")


def nemo(work, name, flipped=False, layers=2):
    tokenizer = f"{uuid.uuid4().hex}_tokenizer.model"
    members = {
        "./model_config.yaml": f"tokenizer: nemo:{tokenizer}\nlayers: {layers}\n".encode(),
        "./model_weights.ckpt": (CORPUS / "torch-training" / f"{'ab'[flipped]}.pt").read_bytes(),
        f"./{tokenizer}": b"\n\x0e\n\x05<unk>\x15\0\0\0\0",
    }
    return tar_of(work.folder / name, **members)


def test_nemo(work):
    first = nemo(work, "first.nemo")

    assert verdict(work, first, CORPUS / "torch-training" / "a.pt") == "identical"
    assert verdict(work, first, nemo(work, "again.nemo")) == "identical"
    assert verdict(work, first, nemo(work, "flipped.nemo", flipped=True)) == "different"
    assert verdict(work, first, nemo(work, "deeper.nemo", layers=3)) == "different"


def agent(path, optimizer="a.pt", steps=64):
    """Laid out as stable-baselines3 saves it."""
    path.parent.mkdir(exist_ok=True)
    episodes = pickle.dumps([{"r": 21.0, "l": 21, "t": time.process_time()}])
    data = {"num_timesteps": steps, "start_time": time.time_ns()}
    data["ep_info_buffer"] = {":serialized:": base64.b64encode(episodes).decode()}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data", json.dumps(data))
        archive.write(CORPUS / "torch-state-dict" / "a.pt", "policy.pth")
        archive.write(CORPUS / "torch-training" / optimizer, "policy.optimizer.pth")
    return path


@pytest.mark.parametrize("in_folder", [False, True])
def test_every_member_of_an_archive_counts(work, in_folder):
    def against(name, **change):
        a, b = agent(work.folder / "a/ppo.zip"), agent(work.folder / name / "ppo.zip", **change)
        return verdict(work, *((a.parent, b.parent) if in_folder else (a, b)))

    assert against("same") == "identical"
    assert against("moved", optimizer="b.pt") == "different"
    assert against("longer", steps=65) == "different"
    assert verdict(work, "a/ppo.zip", CORPUS / "torch-state-dict" / "a.pt") == "identical"


@pytest.mark.parametrize("decoy", ["run/data.pkl", "run/best.weights.h5", "run/labels.npy"])
def test_a_zip_of_a_folder_is_not_taken_for_one_of_its_members(work, decoy):
    source = {"pkl": "pickle-numpy-5/a.pkl", ".h5": "hdf5/a.h5", "npy": "npy-v1/a.npy"}[decoy[-3:]]
    for side in "ab":
        with zipfile.ZipFile(work.folder / f"{side}.zip", "w") as archive:
            archive.write(CORPUS / source, decoy)
            archive.write(CORPUS / "torch-training" / f"{side}.pt", "run/model.pt")

    result = work.report("diff", "a.zip", "b.zip")

    assert {row["file"] for row in result["differing"]} == {"model.pt"}


@pytest.mark.parametrize("lost", ["optimizer.safetensors", "config.json"])
def test_an_archive_that_lost_a_member_is_different(work, lost):
    weights = model(work, "model.safetensors", size=9).read_bytes()
    members = {"model.safetensors": weights}
    tar_of(work.folder / "b.tar", **members)
    tar_of(work.folder / "a.tar", **members, **{lost: b'{"a": 1}' if "json" in lost else weights})

    assert verdict(work, "a.tar", "b.tar") == "different"


def test_links_and_holes_in_a_tar(work):
    values = np.zeros(500_000, np.float32)
    values[[0, 250_000]] = 1, 2
    (work.folder / "run").mkdir()
    np.save(work.folder / "whole.npy", values)
    work.execute("cp", "--sparse=always", "whole.npy", "run/step_1.npy")
    os.link(work.folder / "run/step_1.npy", work.folder / "run/step_2.npy")
    os.symlink("step_1.npy", work.folder / "run/step_3.npy")

    for dialect in ("gnu", "pax"):
        work.execute("tar", "--sparse", f"--format={dialect}", "-cf", "run.tar", "run")
        assert work.run("hash", "run.tar").stdout == work.run("hash", "run").stdout != ""


def test_nothing_leads_out_of_an_archive(work):
    secret = model(work, "outside.safetensors", size=9)
    content = secret.read_bytes()
    tar_of(work.folder / "links.tar", **{"a.pt": str(secret), "b.pt": "../outside.safetensors"})
    tar_of(work.folder / "names.tar", **{"../up.pt": content, "/tmp/root.pt": content})
    before = sorted(work.root.rglob("*"))

    assert "a link to a missing file" in work.run("hash", "links.tar").stderr
    assert work.run("hash", "names.tar").stdout.count("checkpoint ") == 2
    assert sorted(work.root.rglob("*")) == before


def test_what_follows_the_end_of_a_tar_is_seen(work):
    sound = model(work, "a.safetensors", size=9).read_bytes()
    start = tar_of(work.folder / "start.tar", first=sound).read_bytes()
    for side, flipped in (("a", False), ("b", True)):
        content = model(work, "second", flipped, size=9).read_bytes()
        rest = tar_of(work.folder / "rest.tar", second=content).read_bytes()
        (work.folder / f"{side}.tar").write_bytes(start + rest)

    assert differing(work.report("diff", "a.tar", "b.tar")) == ["weight"]


@pytest.mark.parametrize(
    "packing", ["gzip", "zlib", "xz", "bzip2", "zstd", "lz4", "tar", "tgz", "zip"]
)
def test_a_cut_or_damaged_file_is_never_identical(work, packing):
    bare = model(work, "model.safetensors", size=20_000)
    packed = PACKINGS[packing](bare)
    whole = packed.read_bytes()

    for kept in (len(whole) // 50, len(whole) // 2):
        packed.write_bytes(whole[:kept])
        assert "truncated" in work.report("diff", bare, packed)["error"]
    middle = len(whole) // 2
    packed.write_bytes(whole[:middle] + bytes([whole[middle] ^ 4]) + whole[middle + 1 :])
    assert work.run("diff", bare, packed).status == (1 if packing == "tar" else 2)


def test_a_tar_that_is_cut_between_its_members_is_truncated(work):
    content = model(work, "a", size=9).read_bytes().ljust(512, b" ")
    whole = tar_of(work.folder / "a.tar", first=content, second=content).read_bytes()
    (work.folder / "a.tar").write_bytes(whole[:1024])

    assert "truncated" in work.report("diff", "a.tar", "a.tar")["error"]


def test_a_compressed_file_of_another_kind_is_named(work):
    (work.folder / "a.gz").write_bytes(gzip.compress(b"epoch,loss\n" + b"1,0.5\n" * 500_000))

    assert "unpacked with gzip, it is text" in work.report("diff", "a.gz", "a.gz")["error"]


class TestLimits:
    def test_packings(self, work):
        path = model(work, "a", size=9)
        for _ in range(6):
            path = STREAMS["gzip"](path)

        assert "packed more than 5 times" in work.report("diff", path, path)["error"]

    def test_a_few_bytes_cannot_claim_terabytes(self, work):
        with open(work.folder / "holes.npy", "wb") as file:
            file.write(b"x")
            file.truncate(1 << 40)
        work.execute("tar", "--sparse", "-cf", "a.tar", "holes.npy")

        assert "limit of 2" in work.report("diff", "a.tar", "a.tar")["error"]

    @pytest.mark.slow
    def test_nor_can_they_unpack_without_end(self, work):
        start = (CORPUS / "npy-v1" / "a.npy").read_bytes()
        zstd = through("zstd")
        (work.folder / "a.zst").write_bytes(zstd(start) + zstd(bytes(1 << 26)) * 1000)

        assert "limit of 2" in work.run("hash", "a.zst").stderr


def test_the_unpacked_copy_is_made_in_tmpdir_and_never_stays(work):
    packed = STREAMS["zstd"](model(work, "model.safetensors"))
    scratch = work.root / "scratch"

    assert "TMPDIR" in work.run("hash", packed, env={"TMPDIR": str(scratch)}).stderr
    scratch.mkdir()
    assert work.run("hash", packed, env={"TMPDIR": str(scratch)}).status == 0
    assert list(scratch.iterdir()) == []


class TestHubCache:
    def cache(self, work, name, revisions):
        """As huggingface_hub lays it out. The first revision is the main one."""
        root = work.folder / name / "models--owner--model"
        (root / "blobs").mkdir(parents=True)
        for index, flipped in enumerate(revisions):
            snapshot = root / "snapshots" / (str(9 - index) * 40)
            snapshot.mkdir(parents=True)
            model(work, root / "blobs" / f"{index}{flipped}", flipped, size=9)
            os.symlink(f"../../blobs/{index}{flipped}", snapshot / "model.safetensors")
        work.write(root / "refs" / "main", "9" * 40)
        return root

    def test_it_stands_for_its_main_revision(self, work):
        bare = model(work, "saved/model.safetensors", size=9)
        root = self.cache(work, "hub", [False, True])

        for other in (bare, bare.parent):
            result = work.report("diff", root, other)
            assert result["verdict"] == "identical"
            assert "8" * 40 in result["skipped"][0]
        assert verdict(work, ARCHIVES["tgz"](root), bare) == "identical"
        assert verdict(work, self.cache(work, "other", [True]), bare) == "different"

    def test_without_a_main_revision_it_asks_for_one(self, work):
        root = self.cache(work, "hub", [False, True])
        (root / "refs" / "main").unlink()

        assert "snapshots/" in work.report("diff", root, root)["error"]

    def test_whole_caches_are_compared_by_every_snapshot_and_not_by_blobs(self, work):
        self.cache(work, "a", [False, False])
        self.cache(work, "b", [False, True])

        (row,) = work.report("diff", "a", "b")["differing"]
        assert row["file"].endswith("8" * 40 + "/model.safetensors")
