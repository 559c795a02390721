"""JAX and its libraries are imported late: every worker would else spend seconds on them."""

import pickle
import shutil

import ml_dtypes
import numpy as np
import pytest
import tensorstore as ts
from checkpoints import CORPUS, assert_holds, noise

pytestmark = pytest.mark.xdist_group("jax")

ARRAYS = {
    "params.kernel": noise(37, 21),
    "params.half": noise(9, dtype=ml_dtypes.bfloat16),
    "params.fp8": noise(9, dtype=ml_dtypes.float8_e4m3fn),
    "params.int4": np.arange(-8, 8).astype(ml_dtypes.int4),
    "params.zeros": np.zeros((4, 4), np.float32),
    "params.count": np.array(3, np.int32),
}


@pytest.fixture
def ocp():
    import orbax.checkpoint

    return orbax.checkpoint


def tree(step=7):
    import jax

    leaves = {name.split(".")[1]: jax.numpy.asarray(array) for name, array in ARRAYS.items()}
    return {"params": leaves, "step": step}


def test_flax_and_pickled_trees(work):
    import flax.serialization

    (work.folder / "a.msgpack").write_bytes(flax.serialization.to_bytes(tree()))
    (work.folder / "b.pkl").write_bytes(pickle.dumps(tree(-300)))
    assert_holds(work, "a.msgpack", ARRAYS)
    result = work.report("diff", "a.msgpack", "b.pkl")
    assert (result["verdict"], result["differing"]) == ("different", [])
    assert result["scalars"] == [{"name": "step", "a": "7", "b": "-300"}]


@pytest.mark.parametrize("ocdbt", [False, True])
@pytest.mark.parametrize("zarr3", [False, True])
def test_orbax_layouts_with_chunked_arrays(work, ocp, ocdbt, zarr3):
    import jax

    handler = ocp.PyTreeCheckpointHandler(use_ocdbt=ocdbt, use_zarr3=zarr3)
    chunking = jax.tree.map(lambda _: ocp.SaveArgs(chunk_byte_size=256), tree())
    with ocp.Checkpointer(handler) as checkpointer:
        checkpointer.save(work.folder / "a", args=ocp.args.PyTreeSave(tree(), save_args=chunking))
    assert_holds(work, "a", ARRAYS)


def test_orbax_manager_folders_are_paired_by_step_and_item(work, ocp):
    for run, last in (("a", 0), ("b", 1)):
        with ocp.CheckpointManager(work.folder / run) as manager:
            for step, shift in ((9, 0), (10, last), (100, last)):
                items = {"model": {"w": noise(3)}, "moments": {"w": noise(3) + shift}}
                saves = {name: ocp.args.StandardSave(item) for name, item in items.items()}
                manager.save(step, args=ocp.args.Composite(**saves, info=ocp.args.JsonSave({})))
    first = work.report("diff", "a", "b")["first_divergence"]
    assert (first["step"], first["file"], first["name"]) == (10, "10/moments", "w")


def write_zarr(kvstore, array, driver, **metadata):
    spec = {"driver": driver, "kvstore": kvstore, "metadata": metadata}
    ts.open(spec, create=True, dtype=array.dtype, shape=array.shape).result()[...] = array


@pytest.mark.parametrize("compression", [None, {"id": "zstd"}])
def test_a_database_whose_tree_has_several_levels(work, compression):
    config = {
        "max_decoded_node_bytes": 200,
        "max_inline_value_bytes": 20,
        "compression": compression,
    }
    database = {"driver": "ocdbt", "base": f"file://{work.folder}/a/", "config": config}
    arrays = {f"layer.{i}": noise(20, 5 + i) for i in range(3)}
    for name, array in arrays.items():
        write_zarr({**database, "path": name + "/"}, array, "zarr", chunks=[2, 2], compressor=None)
    manifest = ts.ocdbt.dump(ts.KvStore.open(database["base"]).result()).result()
    assert manifest["versions"][-1]["root_height"] >= 2
    assert_holds(work, "a", arrays)


BYTES = {"name": "bytes", "configuration": {"endian": "big"}}
TRANSPOSE = {"name": "transpose", "configuration": {"order": [2, 0, 1]}}
SHARDS = {"chunk_shape": [2, 3, 1], "codecs": [TRANSPOSE, BYTES, "gzip"], "index_location": "start"}
GRID = {"name": "regular", "configuration": {"chunk_shape": [4, 3, 2]}}
ZERO_FILL = {"dtype": "<f4", "fill_value": 0}
ZARR_LAYOUTS = [
    ("zarr", {"chunks": [4, 3, 2], "order": "F", "compressor": {"id": "zlib"}} | ZERO_FILL),
    ("zarr", {"chunks": [4, 3, 2], "dimension_separator": "/", "compressor": {"id": "zstd"}}),
    ("zarr", {"chunks": [9, 7, 5]}),  # with Blosc, TensorStore's default
    ("zarr3", {"chunk_grid": GRID, "codecs": [BYTES, "blosc"]}),
    ("zarr3", {"chunk_grid": GRID, "codecs": [TRANSPOSE, BYTES, "zstd", "crc32c"]}),
    (
        "zarr3",
        {"chunk_grid": GRID, "codecs": [{"name": "sharding_indexed", "configuration": SHARDS}]},
    ),
]


@pytest.mark.parametrize(("driver", "metadata"), ZARR_LAYOUTS)
def test_zarr_chunks_with_edges_and_omitted_zeros(work, driver, metadata):
    array = noise(9, 7, 5)
    array[:4] = 0
    write_zarr(f"file://{work.folder}/a/", array, driver, **metadata)
    assert_holds(work, "a", {"array": array})


@pytest.mark.parametrize(
    ("driver", "dtype", "fill", "value"),
    [
        ("zarr", "f4", "NaN", np.nan),
        ("zarr", "f8", "-Infinity", -np.inf),
        ("zarr", "f2", 0.1, 0.1),
        ("zarr", "i2", -1, -1),
        ("zarr", "u8", 2**64 - 1, 2**64 - 1),
        ("zarr3", "f4", "0x80000000", -0.0),
        ("zarr3", "c8", [1.5, -2], 1.5 - 2j),
        ("zarr3", "?", True, True),
    ],
)
def test_zarr_chunks_that_hold_only_the_fill_value_are_left_out(work, driver, dtype, fill, value):
    array = np.full((8, 3, 2), value, dtype)
    array[-1] = 0
    metadata = {
        "zarr": {"chunks": [4, 3, 2], "dtype": array.dtype.str},
        "zarr3": {"chunk_grid": GRID, "data_type": array.dtype.name},
    }
    write_zarr(f"file://{work.folder}/a/", array, driver, fill_value=fill, **metadata[driver])
    assert len([path for path in (work.folder / "a").rglob("*") if path.is_file()]) == 2
    assert_holds(work, "a", {"array": array})


def test_zarr_attributes_count(work):
    for side, scale in (("a", 1), ("b", 2)):
        write_zarr(f"file://{work.folder}/{side}/", noise(3), "zarr")
        work.write(f"{side}/.zattrs", f'{{"missing": NaN, "scale": {scale}}}')
    assert work.report("diff", "a", "b")["scalars"] == [{"name": "scale", "a": "1", "b": "2"}]


def test_equinox(work):
    import equinox as eqx

    model = {"bias": noise(3), "weight": noise(3, 4)}
    for name, header in (("bare", None), ("a", '{"depth": 2}'), ("b", '{"depth": 3}')):
        with open(work.folder / f"{name}.eqx", "wb") as file:
            file.write(f"{header}\n".encode() if header else b"")
            eqx.tree_serialise_leaves(file, model)
        assert_holds(work, f"{name}.eqx", {"array": model["bias"], "array.1": model["weight"]})
    assert work.report("diff", "a.eqx", "bare.eqx")["verdict"] == "identical"
    (row,) = work.report("diff", "a.eqx", "b.eqx")["scalars"]
    assert row == {"name": "hyperparameters.depth", "a": "2", "b": "3"}


@pytest.mark.parametrize(
    ("case", "lost"),
    [
        ("orbax-plain", "params.Dense_0.kernel/0.0"),
        ("orbax-plain", "params.Dense_0.kernel/.zarray"),
        ("orbax-ocdbt", "manifest.ocdbt"),
        ("orbax-ocdbt", "d/*"),
    ],
)
def test_a_lost_file_is_an_error(work, case, lost):
    shutil.copytree(CORPUS / case / "a", work.folder / "a")
    next((work.folder / "a").glob(lost)).unlink()
    result = work.report("diff", "a", "a")
    assert result.status == 2
    assert "missing" in result["error"]


@pytest.mark.parametrize("ocdbt", [True, False])
@pytest.mark.parametrize("extra", ["opt_state.pkl", "ema"])
def test_what_lies_within_an_orbax_folder_is_compared_too(work, ocp, ocdbt, extra):
    checkpointer = ocp.Checkpointer(ocp.PyTreeCheckpointHandler(use_ocdbt=ocdbt))
    for number, run in enumerate("ab"):
        checkpointer.save(work.folder / run, {"w": noise(3)})
        if extra == "ema":
            checkpointer.save(work.folder / run / extra, {"w": noise(3) + number})
        else:
            (work.folder / run / extra).write_bytes(pickle.dumps({"w": noise(3) + number}))

    result = work.report("diff", "a", "b")

    assert (result["verdict"], result["skipped"]) == ("different", []), result
