"""HDF5, TensorFlow, GGUF and ONNX."""

import pickle
import zipfile

import gguf
import h5py
import ml_dtypes
import numpy as np
import onnx
import pytest
from checkpoints import CORPUS, DATA, assert_holds, contents, differing, entry, noise
from onnx import helper, numpy_helper

QUANTIZATIONS = """Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K TQ1_0 TQ2_0 MXFP4 NVFP4 IQ1_S
IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S IQ4_NL IQ4_XS"""
ONNX_TYPES = [number for name, number in onnx.TensorProto.DataType.items() if number not in (0, 8)]


@pytest.mark.parametrize("options", [{}, {"libver": ("v110", "v110")}, {"userblock_size": 512}])
def test_hdf5_types_and_storage(work, options):
    ramp = np.arange(1500 * 1500, dtype=np.float32).reshape(1500, 1500) % 13
    kinds = ["f2", ">f8", "c8", "bool", ">i2", "u8"]
    arrays = {f"g.{i}": np.abs(noise(3, 4)).astype(kind) for i, kind in enumerate(kinds)}
    arrays |= {"zero": np.array(2.5), "empty": noise(0, 3)}
    with h5py.File(work.folder / "a.h5", "w", **options) as file:
        file.update({name.replace(".", "/"): array for name, array in arrays.items()})
        file.create_dataset("gzip", data=ramp, chunks=(70, 900), compression=1, shuffle=True)
        file.create_dataset("lzf", data=ramp[:99], compression="lzf", fletcher32=True)
        file.create_dataset("unwritten", (100, 100), "i4", fillvalue=5)
        file["records"] = np.array([(1, 2.5)], np.dtype([("n", "u1"), ("x", "f8")], align=True))
        file.update(tied=file["g/0"], soft=h5py.SoftLink("/zero"), text="hello")
        file["g/loop"] = file["g"]
    arrays |= {"gzip": ramp, "lzf": ramp[:99], "unwritten": np.full((100, 100), 5, "i4")}
    arrays |= {"records.n": np.array([1], "u1"), "records.x": np.array([2.5])}
    assert_holds(work, "a.h5", arrays | {"tied": arrays["g.0"], "soft": arrays["zero"]})


def test_hdf5_attributes(work):
    for name, epoch, mean in (("a.h5", 1, 0.0), ("b.h5", 2, 0.0), ("c.h5", 1, 1.0)):
        with h5py.File(work.folder / name, "w") as file:
            file["w"] = noise(2)
            file.attrs.update(epoch=epoch, backend="jax", mean=[mean, mean])
    result = work.report("diff", "a.h5", "b.h5")
    assert (result.status, result["scalars"]) == (1, [{"name": "epoch", "a": "1", "b": "2"}])
    assert differing(work.report("diff", "a.h5", "c.h5")) == ["mean"]


def test_hdf5_values_in_other_files_are_not_followed(work):
    with h5py.File(work.folder / "other.h5", "w") as file:
        file["w"] = noise(2)
    with h5py.File(work.folder / "a.h5", "w") as file:
        file["link"] = h5py.ExternalLink("other.h5", "/w")
        file["indirect"] = h5py.SoftLink("/link")
        file.create_dataset("raw", (2,), "u1", external=[("other.h5", 0, 2)])
        file.create_dataset("ragged", (2,), h5py.vlen_dtype("i4"))
    result = work.report("diff", "a.h5", "a.h5")
    assert (result["verdict"], result["tensors"]) == ("inconclusive", 0)
    assert {line.split()[0] for line in result["skipped"]} == {"link", "indirect", "raw", "ragged"}


def test_hdf5_texts_in_chunks_are_read(work):
    for name, last in (("a.h5", b"cat"), ("b.h5", b"dog")):
        with h5py.File(work.folder / name, "w") as file:
            file.create_dataset("labels", data=np.array([b"bird"] * 9000 + [last]), chunks=(512,))
            file["weights"] = noise(3)
    assert work.report("diff", "a.h5", "a.h5")["verdict"] == "identical"
    assert [row["name"] for row in work.report("diff", "a.h5", "b.h5")["scalars"]] == ["labels"]


def test_hdf5_of_the_latest_format_is_read_or_said_to_be_too_new(work):
    for name, bounds in (("latest.h5", "latest"), ("advised.h5", ("v110", "v110"))):
        with h5py.File(work.folder / name, "w", libver=bounds) as file:
            file.create_dataset("packed", data=noise(90, 90), compression="gzip")
            file["plain"] = noise(3)
    assert_holds(work, "advised.h5", {"packed": noise(90, 90), "plain": noise(3)})
    result = work.report("diff", "latest.h5", "latest.h5")
    if result["verdict"] != "identical":
        assert (result["verdict"], result["tensors"]) == ("inconclusive", 1)
        assert "newer HDF5 format" in result["skipped"][0]
    assert "corrupt" not in result.stdout + result.stderr


def test_damage_to_hdf5_of_the_latest_format_is_called_damage(work):
    with h5py.File(work.folder / "a.h5", "w", libver="latest") as file:
        file["plain"] = noise(3)
    whole = bytearray((work.folder / "a.h5").read_bytes())
    whole[whole.rindex(b"OHDR") + 30] ^= 1
    (work.folder / "a.h5").write_bytes(whole)
    assert "corrupt" in work.report("diff", "a.h5", "a.h5")["error"]


def test_hdf5_with_the_filters_blosc_and_zstd(work):
    ramp = np.arange(9000, dtype=np.float32) % 13
    assert_holds(work, DATA / "hdf5" / "filters.h5", {"blosc": ramp, "zstd": ramp})


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (b'"linear"', b'"relu"', "different"),
        (b'"shared_object_id": 1', b'"shared_object_id": 2', "identical"),
        (b'"sequential"', b'"sequential_1"', "identical"),
    ],
)
def test_the_layers_of_a_keras_archive_count(work, old, new, verdict):
    source = zipfile.ZipFile(CORPUS / "keras" / "a.keras")
    assert old in source.read("config.json")
    with zipfile.ZipFile(work.folder / "b.keras", "w") as target:
        for member in source.namelist():
            content = source.read(member)
            target.writestr(member, content.replace(old, new) if ".json" in member else content)
    assert work.report("diff", source.filename, "b.keras")["verdict"] == verdict


def test_a_keras_archive_that_was_compressed_again(work):
    source = zipfile.ZipFile(CORPUS / "keras" / "a.keras")
    with zipfile.ZipFile(work.folder / "b.keras", "w", zipfile.ZIP_DEFLATED) as target:
        for member in source.namelist():
            target.writestr(member, source.read(member))
    assert contents(work, "b.keras") == contents(work, source.filename)


@pytest.mark.parametrize("name", ["sliced", "sliced.index", "sliced.data-00001-of-00002"])
def test_tensorflow_variables_in_slices(work, name):
    # The npz archive holds what TensorFlow's own reader returned.
    assert_holds(work, DATA / "tensorflow" / name, np.load(DATA / "tensorflow" / "sliced.npz"))


def write_gguf(path, tensors, alignment=None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_array("tokenizer.ggml.tokens", ["a", "bc"])
    if alignment:
        writer.add_custom_alignment(alignment)
    for name, (array, kind) in tensors.items():
        writer.add_tensor(name, array, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", QUANTIZATIONS.split())
def test_gguf_quantizations_give_the_bits_of_the_gguf_package(work, name):
    kind = gguf.GGMLQuantizationType[name]
    blocks = np.random.default_rng(0).integers(0, 256, (900, gguf.GGML_QUANT_SIZES[kind][1]), "u1")
    blocks = blocks[~np.isnan(gguf.dequantize(blocks, kind)).any(axis=1)]
    write_gguf(work.folder / "a.gguf", {"w": (blocks, kind)})
    assert_holds(work, "a.gguf", {"w": gguf.dequantize(blocks, kind)})


@pytest.mark.parametrize(
    "options", [{"alignment": 256}, {"endianess": gguf.GGUFEndian.BIG}, {"split_max_tensors": 2}]
)
def test_gguf_layouts(work, options):
    arrays = {kind: noise(3, 5, dtype=kind) for kind in ("f2", "f4", "f8", "i1", "i8")}
    write_gguf(work.folder / "a.gguf", {k: (v.copy(), None) for k, v in arrays.items()}, **options)
    assert_holds(work, ".", arrays)


def write_onnx(path, initializers, nodes=(), sparse=()):
    graph = helper.make_graph(nodes, "g", [], [], initializers, sparse_initializer=sparse)
    onnx.save(helper.make_model(graph), path)
    return path


@pytest.mark.parametrize("number", ONNX_TYPES, ids=onnx.TensorProto.DataType.Name)
def test_onnx_types_as_raw_bytes_and_as_numbers(work, number):
    dtype = helper.tensor_dtype_to_np_dtype(number)
    values = np.array([1, 0, 1, 1, -1 if dtype.name.startswith(("int", "bf")) else 1]).astype(dtype)
    tensors = [
        numpy_helper.from_array(values, "raw"),
        helper.make_tensor("typed", number, [5], values),
    ]
    expected = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
    if dtype in (ml_dtypes.int4, ml_dtypes.int2):
        expected = dict.fromkeys(expected, values)
    assert_holds(work, write_onnx(work.folder / "a.onnx", tensors), expected)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_onnx_sparse_initializers(work, indices):
    parts = (
        numpy_helper.from_array(np.float32([7, 8]), "s"),
        numpy_helper.from_array(np.array(indices)),
    )
    path = write_onnx(
        work.folder / "a.onnx", [], sparse=[helper.make_sparse_tensor(*parts, [2, 3])]
    )
    assert contents(work, path) == {"s": entry(np.float32([[0, 7, 0], [0, 0, 8]]))}


def test_onnx_weights_in_constants_and_subgraphs_count(work):
    def model(name, constant, inner):
        branch = helper.make_graph([], "b", [], [], [numpy_helper.from_array(inner, "inner")])
        nodes = [
            helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(constant)),
            helper.make_node("If", ["c"], ["out"], then_branch=branch),
        ]
        return write_onnx(work.folder / name, [numpy_helper.from_array(noise(2), "w")], nodes)

    a = model("a.onnx", noise(3), noise(4))
    assert differing(work.report("diff", a, model("b.onnx", -noise(3), noise(4)))) == ["c"]
    assert differing(work.report("diff", a, model("c.onnx", noise(3), -noise(4)))) == ["inner"]


def test_weights_in_an_opaque_hdf5_attribute_count(work):
    for number, name in enumerate("ab"):
        with h5py.File(work.folder / name, "w") as file:
            file["w"] = noise(3)
            file.attrs["optimizer"] = np.void(pickle.dumps({"mu": noise(3) + number}))
    assert differing(work.report("diff", "a", "b")) == ["optimizer.mu"]


@pytest.mark.parametrize(
    ("key", "values"),
    [("value_float", (0.5, 1.5)), ("value_int", (0, 7)), ("value_ints", ([1], [2]))],
)
def test_onnx_constants_that_are_plain_numbers_count(work, key, values):
    for name, value in zip("ab", values):
        node = helper.make_node("Constant", [], ["c"], **{key: value})
        graph = helper.make_graph([node], "g", [], [], [numpy_helper.from_array(noise(3), "w")])
        onnx.save(helper.make_model(graph), work.folder / f"{name}.onnx")
    assert differing(work.report("diff", "a.onnx", "b.onnx")) == [f"c.{key}"]
