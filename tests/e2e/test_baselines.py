"""check --baseline."""

import shutil

import pytest
from conftest import SCRIPTS, STORED

TRAIN = ("python", SCRIPTS / "layered_training.py")
FIXTURE = STORED / "baselines" / "version-1.baseline"


def update(work, *options, command=TRAIN, env=None):
    return work.report("check", "--baseline", "b", "--update", *options, "--", *command, env=env)


def check(work, *options, command=TRAIN, env=None):
    return work.report("check", "--baseline", "b", *options, "--", *command, env=env)


def where(result):
    first = result["first_divergence"]
    return first["step"], first["kind"], first["name"]


def test_a_mismatch_names_its_step_layers_and_changes(work):
    assert update(work)["launches"] == 2
    same = check(work)
    assert (same.status, same["verdict"], same["launches"]) == (0, "identical", 1)

    result = check(work, env={"FAULT": "1 4", "OMP_NUM_THREADS": "3"})

    assert (result.status, where(result)) == (1, (4, "gradient", "layers.1.weight"))
    weights = {r["name"]: r["first_step"] for r in result["differing"] if r["kind"] == "parameter"}
    assert weights == {"layers.0.weight": 5, "layers.1.weight": 4}
    assert result["causes"][0]["variables"] == ["OMP_NUM_THREADS"]
    assert result["max_abs"] is None

    at_exit = check(work, env={"EDIT_AT_EXIT": "1e-7"})
    assert (where(at_exit), at_exit["first_divergence"]["at_exit"]) == (
        (10, "parameter", "layers.0.weight"),
        True,
    )
    assert where(check(work, command=(*TRAIN, 3, 11)))[0] == 11
    assert where(check(work, command=(*TRAIN, 3, 9)))[0] == 10
    assert check(work, env={"PREFIX": "renamed."})["verdict"] == "different"
    assert where(check(work, env={"LOSS": "nan"})) == (1, "loss", "loss")
    assert check(work, command=["true"])["verdict"] == "inconclusive"
    assert check(work, command=["false"])["verdict"] == "error"
    assert check(work, "--steps", "5")["verdict"] == "inconclusive"
    assert check(work, "--steps", "10")["verdict"] == "identical"


def test_values_give_exact_deviations_and_statistics_a_bound(work):
    edit = {"EDIT_AT_EXIT": "0.125"}
    update(work, "--values")

    assert check(work, env=edit)["max_abs"] == 0.125

    values = work.folder / "b.safetensors"
    stale = values.read_bytes()
    assert "changed from step 2" in update(work, env={"FAULT": "0 2"})["notes"][0]
    assert values.read_bytes() != stale
    values.write_bytes(stale)
    result = check(work, env={**edit, "FAULT": "0 2"})
    assert result["max_abs"] is None
    assert 0.06 < result["tables"]["statistics"][0]["least_max_abs"] <= 0.125


def test_limits_and_artifacts_are_remembered(work):
    script = "import os; open('out.txt', 'w').write(os.environ.get('TEXT', 'a'))"
    command = ["sh", "-c", f'native_training 50; python -c "{script}"']
    update(work, "--steps", "4", "--artifacts", "*.txt", command=command)

    assert check(work, command=command)["steps"] == 4
    result = check(work, command=command, env={"TEXT": "b"})
    assert (result.status, result["first_divergence"]["file"]) == (1, "out.txt")


def test_ranks_and_thinned_steps(work):
    train = " ".join(map(str, TRAIN))
    command = ["sh", "-c", f'RANK=0 {train} & RANK=1 FAULT="$ODD" {train}; wait']
    update(work, "--every", "4", command=command)
    assert "\nshared 10\n" in (work.folder / "b").read_text()

    drift = check(work, command=command, env={"ODD": "0 2"})
    assert (drift["first_divergence"]["rank"], drift["causes"][0]["id"]) == (1, "replica-drift")

    result = check(work, command=command, env={"FAULT": "0 2", "ODD": "0 2"})
    assert where(result) == (3, "loss", "loss")
    assert result["notes"][0].endswith("by step 4, layers.0.weight differs")


def test_it_is_written_only_from_runs_that_agree(work):
    shutil.copy(FIXTURE, work.folder / "b")

    result = update(work, command=["wrapped_training", "always"])

    assert result.status == 1
    assert (work.folder / "b").read_bytes() == FIXTURE.read_bytes()
    assert update(work, "--runs", "1").status == 2


@pytest.mark.parametrize("name", ["b", "b.safetensors"])
def test_other_files_are_never_overwritten(work, name):
    precious = work.write(name, "print('my only copy')")

    result = update(work, "--values")

    assert (result.status, result["launches"]) == (2, 0)
    assert "would overwrite" in result["error"]
    assert precious.read_text() == "print('my only copy')"


def test_an_empty_name_is_not_a_plain_check(work):
    assert work.report("check", "--baseline", "", "--", *TRAIN).status == 2


@pytest.mark.parametrize(
    "convert",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", " \r\n").encode("utf-16"),
        lambda text: ("# reviewed\n" + text.replace("\n\n", "\n").strip()).encode(),
    ],
)
def test_version_1_opens_as_git_and_editors_leave_it(work, convert):
    (work.folder / "b").write_bytes(convert(FIXTURE.read_text()))

    result = check(work, command=["native_training", "4"])

    assert result["verdict"] == "identical"


def test_other_hardware_is_said_plainly(work):
    shutil.copy(FIXTURE, work.folder / "b")  # Its CPU is invented.

    result = check(work, command=["native_training", "4", "3"])

    assert where(result) == (3, "parameter", "weights")
    assert "made on different hardware" in result["headline"]
    assert "hardware" in [cause["id"] for cause in result["causes"]]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: text.index("step 3")], "truncated"),
        (lambda text: text.replace("steps=4", "steps=3"), "edited"),
        (lambda text: text.replace("step 3", "<<<<<<< HEAD\nstep 3"), "merge conflict"),
        (lambda text: text.replace("baseline 1", "baseline 3"), "upgrade"),
        (lambda text: "", "--update"),
    ],
)
def test_a_damaged_baseline_is_refused_before_the_run(work, damage, message):
    work.write("b", damage(FIXTURE.read_text()))

    result = check(work)

    assert (result.status, result["launches"]) == (2, 0)
    assert message in result["error"]


def test_odd_names_and_secrets(work):
    env = {"PREFIX": " größe = 5% \n#\x1b", "NCCL_TOKEN": "hunter2-hunter2", "MINE": "my-own-value"}
    command = ["env", "HF_TOKEN=hf_abcdefgh", *TRAIN]
    update(work, "--values", "--set", "API_KEY=opensesame", command=command, env=env)

    text = (work.folder / "b").read_text()
    assert not [word for word in ("hunter2", "hf_abc", "opensesame", "my-own") if word in text]
    result = check(work, command=command, env={**env, "EDIT_AT_EXIT": "1"})
    assert [(row["name"], row["max_abs"]) for row in result["differing"]] == [
        (env["PREFIX"] + "0.weight", 1)
    ]


@pytest.mark.slow
def test_100_transformer_layers_take_under_200_kb(work):
    work.write(
        "train.py",
        """
        import os, torch
        layer = torch.nn.TransformerEncoderLayer(4, 1, 4, dropout=0)
        model = torch.nn.TransformerEncoder(layer, 100, enable_nested_tensor=False)
        model.frozen = torch.nn.Linear(2, 2).requires_grad_(False)
        optimizer = torch.optim.Adam(model.layers.parameters(), foreach=True)
        for step in range(10):
            optimizer.zero_grad()
            model(torch.randn(2, 1, 4))[0, 0, 0].backward()
            optimizer.step()
        model.frozen.bias += int(os.environ.get("EDIT", 0))
        """,
    )
    command, env = ["python", "train.py"], {"OMP_NUM_THREADS": "1"}

    assert update(work, command=command, env=env)["tensors"] > 1200 * 4

    assert (work.folder / "b").stat().st_size < 200_000
    result = check(work, command=command, env={**env, "EDIT": "1"})
    assert [row["name"].endswith("frozen.bias") for row in result["differing"]] == [True]


def test_a_long_list_and_a_long_run_are_thinned_and_still_locate(work):
    command = (*TRAIN, 1100, 2)
    update(work, command=command)
    result = check(work, command=command, env={"FAULT": "1099 2"})
    assert where(result) == (2, "parameter", "layers.1099.weight")
    assert [row["name"] for row in result["differing"]] == ["layers.1099.weight"]

    command = (*TRAIN, 20, 3300)
    update(work, command=command)
    result = check(work, command=command, env={"FAULT": "19 21"})
    assert where(result)[:2] == (21, "gradient")
    assert "by step 22, layers.16.weight, " in result["notes"][0]
