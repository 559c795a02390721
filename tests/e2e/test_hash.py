import numpy as np
import pytest
from checkpoints import CORPUS, DATA, differing, digest, noise, save

STORED = DATA / "hash-lists" / "version-1.hashes"
ORIGINAL = CORPUS / "names-pt" / "a run (1) é.pt"


def test_lists_of_every_version_are_read(work):
    assert work.run("hash", ORIGINAL).stdout == STORED.with_stem("version-2").read_text()
    assert work.report("diff", STORED.with_stem("version-2"), ORIGINAL).status == 0
    result = work.report("diff", STORED, ORIGINAL)
    assert (
        result["verdict"] == "identical" and "version 1 hash list does not" in result["skipped"][0]
    )


def test_equal_weights_give_one_list_in_any_format(work):
    case = CORPUS / "cross-pt-npz"
    assert work.run("hash", case / "a.pt").stdout == work.run("hash", case / "b.npz").stdout


def test_the_total_covers_names_types_and_values(work):
    w = noise(2, 2)
    variants = [{"w": w}, {"v": w}, {"w": w.ravel()}, {"w": w.view("i4")}, {"w": w.T}]
    totals = {work.run("hash", save(work, "a", **each)).stdout.split()[-1] for each in variants}
    assert len(totals) == len(variants)


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("# baseline\n\n" + text.replace("\n", " \n\n  ").rstrip()).encode(),
        lambda text: text.replace("  ", "\t").encode(),
    ],
)
def test_a_list_survives_editors(work, retype):
    (work.folder / "list").write_bytes(retype(STORED.read_text()))
    assert work.report("diff", "list", ORIGINAL)["verdict"] == "identical"


def test_any_name_survives_the_list(work):
    names = ["", " w", "w ", '"w"', "a\nb", "back\\slash", "# w", "total", "\u202e", "a  b"]
    path = save(work, "a", **{name: noise(i + 1) for i, name in enumerate(names)})
    work.write("list", work.run("hash", path).stdout)
    result = work.report("diff", "list", path)
    assert (result["verdict"], result["tensors"]) == ("identical", len(names))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: lines[:-2], "truncated"),
        (lambda lines: lines[:1] + lines[2:], "edited"),
        (lambda lines: [lines[0], lines[1][1:], *lines[2:]], "line 2"),
        (lambda lines: ["traindiff-hash 3", *lines[1:]], "upgrade"),
    ],
)
def test_a_damaged_list_is_refused(work, damage, message):
    work.write("list", "\n".join(damage(STORED.read_text().splitlines())))
    result = work.report("diff", "list", ORIGINAL)
    assert result.status == 2
    assert message in result["error"]


def test_a_list_stands_in_for_a_folder(work):
    for step in (1, 2, 3):
        save(work, f"a/{step}.npz", w=noise(step))
        save(work, f"b/{step}.npz", w=noise(step) * (1 if step == 1 else 2))
    work.write("list", work.run("hash", "a").stdout)
    assert work.report("diff", "list", "a")["verdict"] == "identical"
    assert work.report("diff", "list", "b")["first_divergence"]["file"] == "2.npz"


def test_a_tolerance_cannot_be_judged_from_digests(work):
    work.write("list", work.run("hash", save(work, "a", w=noise(2))).stdout)
    result = work.report("diff", "--rtol", "9", "list", save(work, "b", w=-noise(2)))
    assert (result["verdict"], differing(result)) == ("inconclusive", ["w"])


def test_pipes(work):
    save(work, "a", w=noise(2))
    assert work.execute("bash", "-c", "traindiff diff <(traindiff hash a) <(cat a)").returncode == 0
    assert work.execute("bash", "-c", "traindiff hash a > /dev/full").returncode == 2


def test_json_holds_the_same_digests_or_the_error(work):
    result = work.report("hash", save(work, "a", w=noise(2)))
    row = {"name": "w", "dtype": "float32", "shape": [2], "digest": digest(noise(2))}
    assert result["checkpoints"][0]["tensors"] == [row]
    assert result["digest"] == result.stdout.split()[-1]
    assert "absent" in work.report("hash", "absent")["error"]


def test_the_total_is_what_the_manual_says(work):
    lines = work.run("hash", save(work, "a", w=noise(2, 3))).stdout.splitlines()
    fields = [b"w", b"float32", b"[2,3]", digest(noise(2, 3)).encode()]
    record = b"".join(len(field).to_bytes(8, "little") + field for field in fields)
    assert lines[-1] == f"total {digest(np.frombuffer(record, 'u1'))}"
