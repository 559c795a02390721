import collections
import dataclasses
import os
import pickle
import shutil
import zipfile

import numpy as np
import pytest
import torch
from checkpoints import CORPUS, DATA, assert_holds, contents, differing, entry, noise
from safetensors.torch import save_file

pytestmark = pytest.mark.filterwarnings("ignore")

WRITERS = {
    "zip": torch.save,
    "legacy": lambda tree, path: torch.save(tree, path, _use_new_zipfile_serialization=False),
    "protocol 5": lambda tree, path: torch.save(tree, path, pickle_protocol=5),
    "pickle": lambda tree, path: path.write_bytes(pickle.dumps(tree)),
}
Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Slotted:
    __slots__ = ("weight",)
    weight: torch.Tensor


class Net(torch.nn.Module):
    def __init__(self, scale=1.0):
        super().__init__()
        torch.manual_seed(0)
        self.rnn = torch.nn.GRU(2, 2)
        self.norm = torch.nn.BatchNorm1d(2)
        self.register_buffer("mask", torch.full((2,), scale), persistent=False)


def tensor(*shape):
    return torch.from_numpy(noise(*shape))


def arrays(tensors):
    return {name: value.detach().numpy() for name, value in tensors.items()}


def saved(work, tree, name="a.pt", writer="zip"):
    WRITERS[writer](tree, work.folder / name)
    return name


@pytest.mark.parametrize("writer", WRITERS)
def test_views_are_read_through_their_strides(work, writer):
    base = tensor(6, 5, 4, 3)
    views = {
        "permuted": base.permute(2, 0, 3, 1),
        "stepped": base[1::2, :, 1:3, ::2],
        "expanded": base[0, 0, :, :1].expand(7, 4, 5),
        "windows": base.flatten().unfold(0, 9, 4),
        "diagonal": base.diagonal(1, 0, 1),
        "one": base[5, 4, 3, 2],
        "empty": base[:, 5:],
    }
    assert_holds(work, saved(work, views, writer=writer), arrays(views))


def test_views_larger_than_a_block(work):
    base = tensor(1500, 1700)
    views = {"transposed": base.T, "column": base[:, 7], "inner": base[3:, 5:-1]}
    assert_holds(work, saved(work, views), arrays(views))


def test_every_dtype_agrees_with_safetensors(work):
    names = "float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"
    names += " float4_e2m1fn_x2 bfloat16 uint16 uint32 uint64 complex64"
    octets = torch.arange(256, dtype=torch.uint8).reshape(2, 128)
    tensors = {name: octets.clone().view(getattr(torch, name)) for name in names.split()}
    save_file(tensors, work.folder / "b.safetensors")
    result = work.report("diff", saved(work, tensors), "b.safetensors")
    assert (result["verdict"], result["tensors"]) == ("identical", len(tensors))


def test_sparse_tensors_are_their_dense_values(work):
    dense = tensor(4, 6) * (tensor(4, 6) > 0) + 0.0
    full = tensor(2, 4, 6, 3)
    repeated = torch.tensor([[0, 2, 0], [1, 1, 1]])
    tensors = {
        "coo": dense.to_sparse(),
        "hybrid": full.to_sparse(2),
        "repeated": torch.sparse_coo_tensor(repeated, tensor(3), (3, 2)),
        "integers": torch.sparse_coo_tensor(repeated, torch.tensor([1, 2, 3]), (3, 2)),
        "csc": dense.to_sparse_csc(),
        "bsr": dense.to_sparse_bsr((2, 3)),
        "bsc": dense.to_sparse_bsc((2, 2)),
        "batched": full.to_sparse_csr(dense_dim=1),
        "none": torch.zeros(3, 3).to_sparse(),
    }
    expected = {name: value.to_dense() for name, value in tensors.items()}
    assert_holds(work, saved(work, tensors), arrays(expected))


def test_quantized_tensors_are_their_dequantized_values(work):
    values = tensor(5, 7, 64)
    scales, zeros = tensor(7).abs().double() / 37 + 0.01, torch.arange(7)
    tensors = {
        "qint8": torch.quantize_per_tensor(values, 0.37, -3, torch.qint8),
        "quint8": torch.quantize_per_tensor(values, 0.37, 120, torch.quint8),
        "qint32": torch.quantize_per_tensor(values, 1e-3, 5, torch.qint32),
        "channels": torch.quantize_per_channel(values, scales, zeros, 1, torch.qint8),
        "floats": torch.quantize_per_channel(values, scales.float(), zeros / 3, 1, torch.quint8),
    }
    expected = {name: value.dequantize() for name, value in tensors.items()}
    assert_holds(work, saved(work, tensors), arrays(expected))


@pytest.mark.parametrize("writer", WRITERS)
def test_tensors_are_found_in_any_container(work, writer):
    w = tensor(3)
    tree = {
        "pair": Pair(w, None),
        "slots": Slotted(w),
        "queue": collections.deque([w]),
        "default": collections.defaultdict(list, k=[w]),
        (1, "x"): w,
        None: w,
    }
    tree["cycle"] = tree
    names = ["pair.0", "slots.weight", "queue.0", "default.k.0", "(1, 'x')", "None"]
    assert_holds(work, saved(work, tree, writer=writer), dict.fromkeys(names, w.numpy()))


def test_colliding_names_are_kept_apart_in_any_order(work):
    x, y = tensor(2), tensor(2) + 1
    saved(work, {"a.b": x, "a": {"b": y}})
    same = saved(work, {"a": {"b": y}, "a.b": x}, "same.pt")
    swapped = saved(work, {"a": {"b": x}, "a.b": y}, "swapped.pt")
    assert work.report("diff", "a.pt", same)["verdict"] == "identical"
    assert sorted(differing(work.report("diff", "a.pt", swapped))) == ["a.b", "a.b#2"]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_whole_module_has_the_names_of_its_state_dict(work, writer):
    assert_holds(work, saved(work, Net(), writer=writer), arrays(Net().state_dict()))


def test_modules_that_differ_outside_their_state_dict_are_different(work):
    a, b = saved(work, Net()), saved(work, Net(2.0), "b.pt")
    assert differing(work.report("diff", a, b)) == ["mask"]
    work.write("a.hashes", work.run("hash", a).stdout)
    assert differing(work.report("diff", "a.hashes", b)) == ["mask"]
    against_state = work.report("diff", b, saved(work, Net().state_dict(), "state.pt"))
    assert against_state["verdict"] == "identical"
    assert "attributes" in against_state["skipped"][0]


def test_libtorch_archives(work):
    folder = DATA / "libtorch"
    state = torch.load(folder / "state.pt", weights_only=False)
    assert_holds(work, folder / "model.pt", arrays(state))
    assert contents(work, folder / "tensor.pt") == {"0": entry(np.arange(6, dtype="f4"))}
    # The two runs key their state by different addresses.
    result = work.report("diff", folder / "optimizer-1.pt", folder / "optimizer-2.pt")
    assert result["verdict"] == "identical"
    assert "state.1.exp_avg" in contents(work, folder / "optimizer-1.pt")


def rezipped(work, name, change, compression=zipfile.ZIP_STORED):
    source = zipfile.ZipFile(work.folder / name)
    with zipfile.ZipFile(work.folder / "rezipped.pt", "w", compression) as target:
        for member in source.namelist():
            target.writestr(member, change(member, source.read(member)))
    return "rezipped.pt"


def test_deflated_and_big_endian_archives(work):
    tensors = {"w": tensor(40, 30).T}
    saved(work, tensors)

    def swap(member, data):
        if "/data/" in member:
            return np.frombuffer(data, "<f4").astype(">f4").tobytes()
        return b"big" if member.endswith("byteorder") else data

    assert_holds(work, rezipped(work, "a.pt", swap, zipfile.ZIP_DEFLATED), arrays(tensors))


def test_a_meta_tensor_is_never_identical(work):
    path = saved(work, {"real": tensor(2), "meta": torch.empty(3, device="meta")})
    result = work.report("diff", path, path)
    assert (result.status, result["verdict"]) == (2, "inconclusive")
    assert "meta device" in result["error"]
    assert work.run("hash", path).status == 2
    assert work.run("diff", "--exclude", "meta", path, path).status == 0


def test_nothing_in_a_pickle_is_executed(work):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(work.folder / "made"),)

    path = saved(work, {"w": tensor(2), "call": MakesFolder()})
    assert work.report("diff", path, path)["verdict"] == "identical"
    assert not (work.folder / "made").exists()


def test_a_second_archive_appended_to_a_file_is_refused(work):
    with open(work.folder / "a.pt", "wb") as file:
        torch.save({"w": tensor(2)}, file)
        torch.save({"w": tensor(2) + 1}, file)
    assert "several archives" in work.report("diff", "a.pt", "a.pt")["error"]


def test_tied_weights_that_one_side_omits_are_explained(work):
    weight = tensor(3, 2)
    save_file({"embed": weight}, work.folder / "b.safetensors")
    result = work.report("diff", saved(work, {"embed": weight, "head": weight}), "b.safetensors")
    assert differing(result) == ["head"]
    assert "tied to embed" in result["notes"][0]


def test_distributed_checkpoint_against_a_plain_one(work):
    import torch.distributed.checkpoint as dcp  # It takes seconds, which only this test needs.

    def state(step):
        return {"model": {"w": tensor(4, 3).bfloat16(), "n": torch.tensor(2)}, "step": step}

    dcp.save(state(1), checkpoint_id=work.folder / "dcp", no_dist=True)
    result = work.report("diff", "dcp", saved(work, state(2)))
    assert (result["verdict"], result["tensors"]) == ("different", 2)
    assert result["differing"] == []
    assert result["scalars"] == [{"name": "step", "a": "1", "b": "2"}]
    (work.folder / "dcp" / ".metadata").unlink()
    assert ".metadata is missing" in work.report("diff", "dcp", "a.pt")["error"]


@pytest.mark.parametrize("way", ["without collectives", "in safetensors"])
def test_other_ways_to_save_a_distributed_checkpoint(work, way):
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint.filesystem import SerializationFormat

    state = {"w": tensor(4, 3).bfloat16(), "b": tensor(5)}
    kind = SerializationFormat.SAFETENSORS if "safe" in way else SerializationFormat.TORCH_SAVE
    writer = dcp.FileSystemWriter(work.folder / "dcp", serialization_format=kind)
    dcp.save(state, storage_writer=writer, no_dist=True, use_collectives="safe" in way)

    assert contents(work, "dcp") == contents(work, saved(work, state))


@pytest.mark.parametrize("name", ["float8_e5m3fnu", "bcomplex32"])
def test_dtypes_that_only_torch_save_has(work, name):
    octets = torch.arange(120, dtype=torch.uint8)
    a = saved(work, {"x": octets.view(getattr(torch, name))})
    b = saved(work, {"x": (octets + (octets == 50)).view(getattr(torch, name))}, "b.pt")

    (row,) = work.report("diff", a, b)["differing"]

    assert (row["dtype"], row["mismatched"]) == (name, 1) and row["max_abs"] > 0


def test_tensor_subclasses_are_the_tensors_inside_them(work):
    def jagged(last):
        return torch.nested.nested_tensor(
            [torch.ones(2), torch.ones(3) * last], layout=torch.jagged
        )

    a, b = saved(work, {"x": jagged(1)}), saved(work, {"x": jagged(2)}, "b.pt")
    assert work.report("diff", a, a)["verdict"] == "identical"
    (row,) = work.report("diff", a, b)["differing"]
    assert row["mismatched"] == 3


class Exported(torch.nn.Module):
    def __init__(self, factor=2.5):
        super().__init__()
        torch.manual_seed(0)
        self.linear = torch.nn.Linear(3, 2)
        self.norm = torch.nn.BatchNorm1d(2)
        self.turned = torch.nn.Parameter(torch.randn(2, 4, dtype=torch.bfloat16).t())
        self.tied = self.linear.weight
        self.constant = torch.ones(2)
        self.factor = factor

    def forward(self, x):
        return self.norm(self.linear(x)) * self.constant + self.turned.sum() * self.factor


def test_torch_export(work):
    def export(name, model, note="first"):
        program = torch.export.export(model.eval(), (torch.ones(4, 3),))
        torch.export.save(program, work.folder / name, extra_files={"note.txt": note})
        return work.report("diff", "a.pt2", name)

    assert export("a.pt2", Exported())["verdict"] == "identical"
    assert contents(work, "a.pt2") == contents(work, saved(work, Exported().state_dict()))
    assert work.report("diff", "a.pt2", "a.pt")["verdict"] == "identical"
    assert export("noted.pt2", Exported(), note="second")["verdict"] == "different"
    assert [row["name"] for row in export("other.pt2", Exported(3.5))["scalars"]] == ["(graph)"]
    changed = Exported()
    changed.constant[1] = 2
    assert differing(export("constant.pt2", changed)) == ["constant"]
    changed.turned.data.view(torch.int16)[3, 1] ^= 1
    assert differing(export("flipped.pt2", changed)) == ["turned"]


def test_the_extra_files_of_torchscript_count(work):
    for side in "ab":
        path = shutil.copy(CORPUS / "torchscript" / "a.pt", work.folder / f"{side}.pt")
        with zipfile.ZipFile(path, "a") as archive:
            root = archive.namelist()[0].split("/")[0]
            archive.writestr(f"{root}/extra/labels.txt", side)
    assert [row["name"] for row in work.report("diff", "a.pt", "b.pt")["scalars"]] == [
        "extra/labels.txt"
    ]


def test_the_tar_format_of_early_releases(work):
    path = DATA / "seeds" / "early.pth"
    assert_holds(work, path, arrays(torch.load(path, weights_only=False)))
