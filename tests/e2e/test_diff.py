"""What `diff` makes of tensors and of folders, whatever their format."""

import os
import pickle
import shutil
import zipfile

import numpy as np
import pytest
import torch
from checkpoints import CORPUS, differing, noise, save
from safetensors.numpy import save_file
from support import shown_on_a_terminal

W = noise(4, 3)


def test_statistics_of_a_tensor_of_many_blocks_match_numpy(work):
    a = noise(3000, 1501)
    b = a + (noise(1501, 3000).T * 1e-5).astype(a.dtype)
    (row,) = work.report("diff", save(work, "a", w=a), save(work, "b", w=b))["differing"]
    distance = np.abs(a.astype("f8") - b)
    assert (row["mismatched"], row["max_abs"]) == ((a != b).sum(), distance.max())
    assert row["max_rel"] == pytest.approx((distance / np.maximum(abs(a), abs(b))).max(), 1e-14)
    assert tuple(row["worst"]["index"]) == np.unravel_index(distance.argmax(), a.shape)
    assert [sample["index"] for sample in row["samples"]] == np.argwhere(a != b)[:5].tolist()


@pytest.mark.parametrize(
    ("b", "options", "verdict"),
    [
        ([1, 100], "--rtol 1", "identical"),
        ([1, 101], "--rtol 0.01", "close"),
        ([1, 102], "--rtol 0.01", "different"),
        ([1.5, 100], "--atol 0.5", "close"),
        ([1.5, 100], "--atol 0.4", "different"),
        ([1 + 2**-22, 100], "--ulp 2", "close"),
        ([1 + 2**-22, 100], "--ulp 1", "different"),
        ([1 + 2**-22, 100 + 2**-17], "--ulp 1 --atol 1e-6", "close"),
        ([np.nan, 100], "--atol 1e30 --ulp 9999999999", "different"),
        ([np.inf, 100], "--rtol 2 --ulp 9999999999", "different"),
    ],
)
def test_tolerances(work, b, options, verdict):
    paths = save(work, "a", w=np.float32([1, 100])), save(work, "b", w=np.float32(b))
    result = work.report("diff", *options.split(), *paths)
    assert (result["verdict"], result.status) == (verdict, verdict == "different")


def test_missing_tensors_shapes_and_dtypes_show_both_sides(work):
    a = save(work, "a", only_a=W, shape=W, dtype=W)
    b = save(work, "b", only_b=W, shape=W.reshape(3, 4), dtype=W.astype("f2"))
    result = work.report("diff", "--rtol", "1", a, b)
    rows = {row["name"]: row for row in result["differing"]}
    assert result.status == 1
    assert (rows["only_a"]["b"], rows["only_b"]["a"]) == (None, None)
    assert "float32[4, 3] vs float32[3, 4]" in result.stdout
    assert rows["dtype"]["max_abs"] == np.abs(W.astype("f8") - W.astype("f2")).max()
    assert "4 of 4 tensors differ" in result.stdout


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("--include model", ["model.bias", "model.weight"]),
        ("--include *.weight --include models", ["model.weight", "models"]),
        ("--exclude model.* --exclude step", ["models"]),
        ("--include model --exclude *bias", ["model.weight"]),
    ],
)
def test_include_and_exclude(work, options, names):
    every = ["model.bias", "model.weight", "models", "step"]
    a = save(work, "a", **dict.fromkeys(every, W))
    b = save(work, "b", **{f"module.{name}": -W for name in every})
    result = work.report("diff", *options.split(), a, b)
    assert differing(result) == names
    assert "--exclude" in result["skipped"][0]
    assert "'module.'" in result["notes"][0]


def test_nothing_to_compare_is_not_identical(work):
    (work.folder / "a.pkl").write_bytes(pickle.dumps({"saved_at": 3}))
    assert work.report("diff", "a.pkl", "a.pkl")["verdict"] == "inconclusive"
    path = save(work, "b", w=W)
    assert work.report("diff", "--include", "typo", path, path)["verdict"] == "inconclusive"
    work.write("logs/train.log", "loss 1")
    assert "no checkpoint" in work.report("diff", "logs", "logs")["error"]


def test_a_wrapper_prefix_never_pairs_one_tensor_twice(work):
    a, b = save(work, "a", w=W), save(work, "b", **{"w": W, "module.w": W})
    assert differing(work.report("diff", a, b)) == ["module.w"]


def test_names_cannot_control_the_terminal(work):
    a, b = save(work, "a", **{"\x1b[2Jw": W}), save(work, "b", **{"\x1b[2Jw": -W})
    assert "\x1b" not in work.run("diff", a, b).text + work.run("hash", a).text


@pytest.mark.parametrize(
    ("name_a", "name_b"),
    [
        ("step{}.npz", "step{}.npz"),
        ("checkpoint-{}/model.npz", "checkpoint-{}/model.bin"),
        ("resnet50_{}_top1.npz", "resnet50_{}_top1.npz"),
        ("version_0/epoch=1-step={}-loss=0.31.ckpt", "version_1/epoch=1-step={}-loss=0.29.ckpt"),
        ("2031-01-05/{}/weights", "2031-01-06/{}/weights"),
        ("left_{}.npz", "right/iter_000{}.npz"),
    ],
)
def test_folders_are_paired_in_step_order(work, name_a, name_b):
    for age, step in enumerate([2, 9, 10, 100]):
        save(work, "a/" + name_a.format(step), w=W + step)
        path = save(work, "b/" + name_b.format(step), w=W + step + (step >= 9))
        os.utime(path, (1000 - age, 1000 - age))
    save(work, "a/best.npz", w=W)
    save(work, "b/best.npz", w=-W)
    work.write("a/config.json", "{}")
    work.write("b/train.log", "done")
    result = work.report("diff", "a", "b")
    first = result["first_divergence"]
    assert (first["step"], first["file"], first["kind"]) == (9, name_a.format(9), "file")
    assert result["headline"].startswith(
        f"4 of 5 checkpoints differ; the first: {name_a.format(9)}"
    )


def test_a_checkpoint_that_one_folder_lacks_is_a_difference(work):
    for name in ("a/1.npz", "a/2.npz", "b/1.npz", "b/3.npz"):
        save(work, name, w=W)
    result = work.report("diff", "a", "b")
    assert result.status == 1
    assert "2.npz is only in a" in result["headline"]


def test_a_damaged_checkpoint_in_a_folder_is_not_passed_over(work):
    save(work, "a/1.npz", w=W)
    work.write("a/2.npz", "")
    assert "2.npz: it is empty" in work.report("diff", "a", "a")["error"]
    (work.folder / "a" / "2.npz").rename(work.folder / "a" / "2.npz.gz")
    assert "2.npz.gz" in work.report("diff", "a", "a")["error"]


def test_a_link_to_the_latest_checkpoint_is_not_another_one(work):
    for run in "ab":
        save(work, f"{run}/5/model.npz", w=W)
        save(work, f"{run}/5/optimizer.npz", m=W)
    (work.folder / "a" / "latest").symlink_to("5")
    (work.folder / "a" / "5" / "up").symlink_to("..")
    assert work.report("diff", "a", "b")["verdict"] == "identical"
    assert work.report("diff", "--include", "w", "a", "b")["verdict"] == "identical"


def test_a_model_folder_stands_for_its_weights(work):
    save(work, "hub/pytorch_model.bin", w=-W)
    save(work, "hub/optimizer.pt", m=W)
    save_file({"w": W}, work.folder / "hub" / "model.safetensors")
    result = work.report("diff", "hub", save(work, "mine.npz", w=W))
    assert result["verdict"] == "identical"
    assert "optimizer.pt and pytorch_model.bin" in result["skipped"][0]
    (work.folder / "hub" / "model.safetensors").rename(work.folder / "hub" / "ema.safetensors")
    (work.folder / "hub" / "pytorch_model.bin").unlink()
    assert "name one of them" in work.report("diff", "hub", "mine.npz")["error"]


def test_numbered_shards_without_an_index(work):
    case = CORPUS / "safetensors-sharded"
    shutil.copytree(case / "a", work.folder / "a", ignore=shutil.ignore_patterns("*.json"))
    assert work.report("diff", "a", case / "a")["verdict"] == "identical"
    (work.folder / "a" / "model-00002-of-00003.safetensors").unlink()
    assert "model-00002-of-00003.safetensors is missing" in work.report("diff", "a", "a")["error"]


def test_more_shards_than_open_files(work):
    (work.folder / "a").mkdir()
    for i in range(1, 301):
        save_file({f"w{i}": W}, work.folder / "a" / f"model-{i:05}-of-00300.safetensors")
    process = work.execute("bash", "-c", "ulimit -n 128 && traindiff diff a a")
    assert "300 tensors" in process.stdout, process.stderr


def test_metadata_that_shards_repeat_is_not_a_scalar_difference(work):
    case = CORPUS / "transformers-folder"
    assert work.report("diff", case / "a", case / "b")["scalars"] == []


def test_a_progress_bar_shows_on_a_terminal_and_is_erased(work):
    # Zeros that take no room, and long enough to read on any machine.
    torch.save(torch.zeros(1).expand(2**31), work.folder / "a")
    shown = shown_on_a_terminal(work, "traindiff", "hash", "a")
    assert "] hashing a" in shown
    assert shown.endswith("\r\x1b[J")


def test_files_that_only_resemble_checkpoints_do_not_spoil_a_folder(work):
    for run in "ab":
        save(work, f"{run}/model.safetensors", w=W)
        with zipfile.ZipFile(work.folder / run / "results.xlsx", "w") as sheet:
            sheet.writestr("[Content_Types].xml", "<x/>")
        work.write(f"{run}/documents_100.index", "IxF2 a vector index")
        work.write(f"{run}/sample_100.txt", "السلام عليكم ورحمة الله")
        work.write(f"{run}/pytorch_model.bin.index.json", '{"weight_map": {"w": "absent.bin"}}')

    result = work.report("diff", "a", "b")

    assert result["verdict"] == "identical"
    work.write("b/sample_100.txt", "مرحبا")
    assert work.report("diff", "a", "b")["first_divergence"]["file"] == "sample_100.txt"


def test_what_is_not_entered_or_not_given_is_listed(work):
    for number, run in enumerate("ab"):
        for shard in (1, 2):
            save(work, f"{run}/{number}/.cache/ema.npz", w=W + number)
            save_file(
                {f"w{shard}": W}, work.folder / run / f"model-0000{shard}-of-00002.safetensors"
            )
        (work.folder / run / "best").symlink_to(str(number))

    skipped = str(work.report("diff", "a", "b")["skipped"])
    assert all(text in skipped for text in ("best (a link to 0)", "link to 1", "0/.cache"))
    shards = [f"{run}/model-00001-of-00002.safetensors" for run in "ab"]
    assert "any other shard" in work.report("diff", *shards)["skipped"][0]


def test_only_a_copy_of_the_model_may_be_on_one_side_alone(work):
    for run in "ab":
        save(work, f"{run}/model.safetensors", w=W)
        save(work, f"{run}/optimizer.pt", m=W)
    save(work, "a/pytorch_model.bin", w=W)
    assert work.report("diff", "a", "b")["verdict"] == "identical"
    save(work, "a/model.ckpt", m=W)
    assert work.report("diff", "a", "b")["verdict"] == "different"
