import io
import pickle

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from checkpoints import DATA, assert_holds, contents, differing, entry, noise, save

SMALL_TYPES = """bfloat16 float8_e3m4 float8_e4m3 float8_e4m3b11fnuz float8_e4m3fn float8_e4m3fnuz
float8_e5m2 float8_e5m2fnuz float8_e8m0fnu float6_e2m3fn float6_e3m2fn float4_e2m1fn int4 uint4 int2
uint2"""


def pickled(work, name, tree, protocol=4):
    (work.folder / name).write_bytes(pickle.dumps(tree, protocol))
    return name


@pytest.mark.parametrize("protocol", range(6))
def test_pickles_of_every_protocol(work, protocol):
    arrays = {
        "long": noise(200, 300),
        "fortran": np.asfortranarray(noise(3, 4)),
        "permuted": noise(2, 3, 4).transpose(1, 0, 2),
        "big": noise(5, dtype=">f8"),
        "zero": np.array(3),
        "empty": noise(0, 2),
        "é\n": noise(1, dtype=ml_dtypes.bfloat16),
    }
    path = pickled(work, "a.pkl", {**arrays, "scalar": np.float32(1), "huge": 2**80}, protocol)
    arrays['"\\xc3\\xa9\\x0a"'] = arrays.pop("é\n")
    assert_holds(work, path, arrays)


@pytest.mark.parametrize("name", SMALL_TYPES.split())
def test_every_value_of_a_small_type_is_decoded(work, name):
    dtype = np.dtype(getattr(ml_dtypes, name))
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    values = np.arange(2**bits, dtype=f"u{dtype.itemsize}").view(dtype)
    a = pickled(work, "a.pkl", {"w": values})
    b = pickled(work, "b.pkl", {"w": values.astype(np.float32)})
    (row,) = work.report("diff", a, b)["differing"]
    assert (row["a"]["dtype"], row["mismatched"]) == (name, 0)


@pytest.mark.parametrize("writer", [np.savez, np.savez_compressed])
def test_arrays_larger_than_a_block(work, writer):
    ramp = np.arange(1300 * 1700, dtype=np.float32).reshape(1300, 1700) % 251
    arrays = {"plain": ramp, "fortran": ramp.T, "big": ramp.astype(">f4")}
    writer(work.folder / "a.npz", **arrays)
    assert_holds(work, "a.npz", arrays)


@pytest.mark.slow
def test_an_archive_with_more_members_than_plain_zip_allows(work):
    np.savez(work.folder / "a.npz", *np.arange(66_000, dtype=np.int32))
    found = contents(work, "a.npz")
    assert (len(found), found["arr_65999"]) == (66_000, entry(np.array(65_999, np.int32)))


@pytest.mark.parametrize("container", ["npz", "pickle"])
def test_records_are_a_tensor_for_each_field(work, container):
    dtype = np.dtype([("id", "u1"), ("at", ">f4", (2,)), ("in", [("x", "i8")]), ("s", "U2")], True)
    records = np.zeros(3, dtype)
    records["at"], records["id"], records["in"]["x"] = noise(3, 2), [1, 2, 3], [4, 5, 6]
    path = save(work, "a", r=records) if container == "npz" else pickled(work, "a", {"r": records})
    expected = {"r.id": records["id"], "r.at": records["at"], "r.in.x": records["in"]["x"]}
    assert_holds(work, path, expected)


def test_the_mask_of_a_masked_array_counts(work):
    a = pickled(work, "a.pkl", {"m": np.ma.array([1.0, 2.0], mask=[0, 1])})
    b = pickled(work, "b.pkl", {"m": np.ma.array([1.0, 2.0], mask=[1, 1])})
    assert differing(work.report("diff", a, b)) == ["m.mask"]


def test_long_doubles_keep_their_last_bit(work):
    one = np.ones(2, np.longdouble)
    a, b = save(work, "a", w=one), save(work, "b", w=np.nextafter(one, 2))
    (row,) = work.report("diff", a, b)["differing"]
    assert (row["max_abs"], row["max_ulp"]) == (float(np.finfo(np.longdouble).eps), 1)


@pytest.mark.parametrize(
    ("dump", "names"),
    [(lambda x, file: np.save(file, x), ["array", "array.1"]), (pickle.dump, ["array", "1"])],
)
def test_several_arrays_written_to_one_file_are_all_read(work, dump, names):
    with open(work.folder / "a", "wb") as file:
        dump(noise(2), file)
        dump(noise(3), file)
    assert_holds(work, "a", dict(zip(names, [noise(2), noise(3)])))


def test_text_arrays_are_scalars(work):
    a = save(work, "a", w=noise(2), labels=np.array(["cat"]))
    b = save(work, "b", w=noise(2), labels=np.array(["dog"]))
    result = work.report("diff", a, b)
    assert (result["verdict"], result["tensors"]) == ("different", 1)
    assert [scalar["name"] for scalar in result["scalars"]] == ["labels"]


def test_joblib_files(work):
    matrix = np.arange(6).reshape(2, 3)
    arrays = {"a": matrix.astype("f8"), "f": matrix.astype("f4"), "z": np.array(1)}
    assert_holds(work, DATA / "seeds" / "joblib.pkl", arrays)


@pytest.mark.parametrize("home", [b"joblib", b"sklearn.externals.joblib"])
def test_a_joblib_file_that_only_names_its_arrays_is_not_identical(work, home):
    wrapper = b"\x80\x02c%s.numpy_pickle\nNDArrayWrapper\n)\x81}Vfilename\nVa.pkl_01.npy\nsb."
    (work.folder / "a.pkl").write_bytes(wrapper % home)
    result = work.report("diff", "a.pkl", "a.pkl")
    assert result["verdict"] == "inconclusive" and "a.pkl_01.npy" in result.text, result


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize(
    ("encode", "names"),
    [
        (lambda w: pickle.dumps({"w": w}), ["blob.w"]),
        (lambda w: io.BytesIO(safetensors.numpy.save({"w": w})), ["blob.0.w"]),
        (lambda w: w.tobytes(), ["blob"]),
        (lambda w: w[:9].tobytes(), []),
    ],
)
def test_weights_hidden_in_bytes_count(work, protocol, encode, names):
    a = pickled(work, "a.pkl", {"key": noise(2), "blob": encode(noise(2000))}, protocol)
    b = pickled(work, "b.pkl", {"key": noise(2), "blob": encode(-noise(2000))}, protocol)
    assert differing(work.report("diff", a, b)) == names


def test_weights_in_an_array_of_bytes_count(work):
    for number, name in enumerate("ab"):
        save(work, name, state=pickle.dumps({"w": noise(5) + number}), step=3)
    assert differing(work.report("diff", "a", "b")) == ["state.w"]


class Tagged(np.ndarray):
    def __reduce__(self):
        function, arguments, state = super().__reduce__()
        return function, arguments, (*state, 3.5)


def test_a_subclass_that_extends_the_state_of_an_array(work):
    (work.folder / "a").write_bytes(pickle.dumps({"w": noise(5).view(Tagged)}))
    assert_holds(work, "a", {"w": noise(5)})


def test_a_compressed_tree_and_a_compressed_transpose(work):
    tree = {"x": noise(300, 70), "y": noise(9)}
    np.savez_compressed(work.folder / "a.npz", tree=tree, t=tree["x"].T)
    assert_holds(work, "a.npz", {"tree.x": tree["x"], "tree.y": tree["y"], "t": tree["x"].T})


def saved_bytes(save, value):
    file = io.BytesIO()
    save(file, value)
    return file.getvalue()


SAVED = {
    "numbers": saved_bytes(np.save, noise(3)),
    "objects": saved_bytes(np.save, np.array({"w": noise(3)})),
    "pickle": pickle.dumps({"w": noise(3)}),
}


@pytest.mark.parametrize("kind", SAVED)
def test_what_follows_the_saved_data_does_not_make_it_corrupt(work, kind):
    for name, rest in (("a", b""), ("newline", b"\r\n"), ("notes", b"\nby hand")):
        (work.folder / name).write_bytes(SAVED[kind] + rest)
    assert work.report("diff", "a", "newline")["verdict"] == "identical"
    result = work.report("diff", "a", "notes")
    assert result["verdict"] == "inconclusive"
    assert "followed by 7 bytes" in result["skipped"][0]


@pytest.mark.parametrize("kind", SAVED)
@pytest.mark.parametrize("kept", [1, 40])
def test_a_second_save_that_was_cut_is_truncated(work, kind, kept):
    (work.folder / "a").write_bytes(SAVED[kind] + SAVED[kind][:kept])
    assert "truncated" in work.report("diff", "a", "a")["error"]
