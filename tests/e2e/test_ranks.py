"""Many ranks and launchers, resumes and --every. tools/score/clusters.py has the real engines."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT
from support import copy_case


def record_task(work, out, rank, *command, world=3, options=()):
    env = {"SLURM_PROCID": str(rank), "SLURM_STEP_NUM_TASKS": str(world)}
    return work.run("record", "--out", out, *options, "--", *command, env=env)


class TestSharedFolder:
    def test_tasks_that_start_together_are_merged(self, work):
        def task(out, rank):
            fault = ["4"] if (out, rank) == ("b", 5) else []
            return record_task(work, out, rank, "native_training", "6", *fault, world=8).status

        with ThreadPoolExecutor(16) as pool:
            assert list(pool.map(task, "ab" * 8, sorted([*range(8)] * 2))) == [0] * 16

        result = work.report("diff", "a", "b")

        first = result["first_divergence"]
        assert (first["rank"], first["step"], first["name"]) == (5, 4, "weights"), result
        assert (result["max_abs"], result["tensors"]) == (0.5, 8)
        assert [cause["id"] for cause in result["causes"]] == ["replica-drift"]
        assert work.report("diff", "a", "a")["verdict"] == "identical"

    def test_a_missing_task_is_an_error_until_it_has_recorded(self, work):
        for rank in (2, 0):
            record_task(work, "a", rank, "native_training", "3")

        result = work.report("diff", "a", "a")
        record_task(work, "a", 1, "native_training", "3")

        assert (result.status, result["verdict"]) == (2, "error")
        assert "rank 1 of 3 is missing" in result["error"]
        assert work.report("diff", "a", "a")["verdict"] == "identical"

    def test_a_finished_recording_is_not_joined_again(self, work):
        for rank in (0, 1):
            record_task(work, "a", rank, "native_training", "3", world=2)
        work.run("record", "--out", "b", "--", "native_training", "3")

        again = [record_task(work, "a", rank, "true", world=2) for rank in (0, 1)]
        again += [work.run("record", "--out", out, "--", "true") for out in "ab"]

        assert all(each.status == 2 and "overwrites nothing" in each.stderr for each in again)
        assert work.report("diff", "a", "a")["verdict"] == "identical"

    def test_two_runs_in_one_folder_are_no_recording(self, work):
        meet = "touch $0; until [ -e one -a -e two ]; do sleep 0.05; done; native_training 3"

        def run(name):
            return work.run("record", "--out", "a", "--", "sh", "-c", meet, name).status

        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(run, ["one", "two"])) == [0, 0]

        result = work.report("diff", "a", "a")
        assert (
            result.status == 2
            and "two `traindiff record` processes recorded rank 0" in result["error"]
        )

    def test_the_files_of_every_task_count(self, work):
        for out in "ab":
            for rank in (0, 1):
                command = f"native_training 2; [ {rank} = 0 ] || echo {out} > shard"
                options = ("--artifacts", "shard")
                record_task(work, out, rank, "sh", "-c", command, world=2, options=options)

        assert work.report("diff", "a", "a")["verdict"] == "identical"
        assert work.report("diff", "a", "b")["first_divergence"]["kind"] == "file"

    def test_a_task_that_checks_on_its_own_needs_no_others(self, work):
        env = {"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "4"}

        assert work.report("check", "--", "native_training", "3", env=env).status == 0


def test_a_dead_rank_is_an_error_and_not_a_hang(work):
    """Rank 0 waits for ever, beside the dead rank and under another launcher."""
    work.write(
        "waits.py",
        """
        import ctypes, os, time
        agent = os.environ["PYTHONPATH"].split(":")[0]
        ctypes.CDLL(agent + "/../libtraindiff.so").traindiff_begin()
        time.sleep(500)
        """,
    )
    both = "RANK=1 wrapped_training vanish; RANK=0 python waits.py"

    with ThreadPoolExecutor(2) as pool:
        beside = pool.submit(work.report, "check", "--", "sh", "-c", both)
        record_task(work, "a", 1, "wrapped_training", "vanish", world=2)
        elsewhere = record_task(work, "a", 0, "python", "waits.py", world=2)

    assert beside.result()["verdict"] == "error"
    assert "waited for rank 1, which had died" in beside.result()["error"]
    assert (
        elsewhere.status == 2
        and "another `traindiff record` process, which had failed" in elsewhere.stderr
    )
    assert "rank 1: a training process ended" in work.report("diff", "a", "a")["error"]


def test_explain_reports_drift_without_experiments(work):
    both = "RANK=0 native_training 4; RANK=1 native_training 4 3"

    result = work.report("explain", "--runs", "2", "--", "sh", "-c", both)

    assert [cause["id"] for cause in result["causes"]] == ["replica-drift"], result
    assert result["launches"] <= 3 and "the runs agree" in result["headline"]


@pytest.mark.slow
def test_codebook_dp(work):
    case = copy_case(work, "codebook_dp")

    result = work.report("check", "--", *case["command"].split())

    first = result["first_divergence"]
    assert result["verdict"] == "different" and first["step"] in case["first_step"], result
    assert (first["rank"], first["name"]) == (1, "0.bias")
    assert [cause["id"] for cause in result["causes"]] == ["replica-drift"]


class TestEvery:
    def test_it_thins_the_log_and_keeps_the_verdict(self, work):
        work.run("record", "--out", "a", "--every", "10", "--", "native_training", "100")
        work.run("record", "--out", "whole", "--", "native_training", "100")
        work.run("record", "--out", "b", "--every", "10", "--", "native_training", "100", "43")

        same, other = work.report("diff", "a", "whole"), work.report("diff", "a", "b")

        assert (same["verdict"], same["steps"]) == ("identical", 100)
        assert "--every 10" in same["skipped"][0]
        assert other["first_divergence"]["step"] == 50
        assert "last recorded equal at step 40" in other["notes"][0]

    def test_a_difference_after_the_last_kept_step_shows_at_exit(self, work):
        work.run("record", "--out", "a", "--every", "10", "--", "native_training", "15")
        work.run("record", "--out", "b", "--every", "10", "--", "native_training", "15", "12")

        assert work.report("diff", "a", "b")["max_abs"] == 0.5


class TestExact:
    @pytest.mark.slow
    def test_a_resume_that_loses_a_generator(self, work):
        work.write(
            "train.py",
            """
            import sys, torch
            torch.manual_seed(0)
            first, last = map(int, sys.argv[1:])
            net = torch.nn.Linear(3, 1)
            if first:
                net.load_state_dict(torch.load("last.pt"))
            for _ in range(first, last):
                net.zero_grad()
                net(torch.randn(3)).backward()
                net.weight.data -= net.weight.grad
            torch.save(net.state_dict(), "last.pt")
            """,
        )
        sides = ("python train.py 0 4", "python train.py 0 2 && python train.py 2 4")

        result = work.report("compare", "--exact", "--profile", "none", *sides)

        assert result["first_divergence"]["step"] == 3, result
        (cause,) = result["causes"]
        assert cause["status"] == "proved", result
        assert (cause["id"], cause["line"]) == ("lost-state", 11)
        assert "PyTorch's global generator" in cause["summary"]

    @pytest.mark.slow
    def test_draft_model(self, work):
        case = copy_case(work, "draft_model")

        result = work.report("compare", "--exact", case["command"], case["command_b"])

        assert result["first_divergence"]["step"] in case["first_step"], result
        (cause,) = result["causes"]
        assert (cause["id"], cause["line"]) == ("lost-state", 31)
        assert "PyTorch's global generator" in cause["summary"]

    @pytest.mark.slow
    def test_a_variable_that_keeps_the_checkpoint_is_not_lost_state(self, work):
        train = f"python {shlex.quote(str(ROOT / 'workloads' / 'resume' / 'jax_train.py'))}"

        result = work.report("compare", "--exact", f"{train} 4", f"{train} 2 && {train} 4")

        assert (result["verdict"], result["steps"]) == ("identical", 4), result
        assert result["skipped"][-1].startswith("run.params.weights, which is only a copy")

    def test_any_two_commands(self, work):
        result = work.report("compare", "--exact", "native_training 5", "native_training 5 3")

        assert (result["first_divergence"]["step"], result["first_divergence"]["max_abs"]) == (
            3,
            0.5,
        )
        assert result["causes"][0]["id"] == "implementation"
        assert (
            work.report("compare", "--exact", "native_training 5", "env native_training 5").status
            == 0
        )

    def test_b_is_not_blamed_where_a_does_not_repeat(self, work):
        result = work.report("compare", "--exact", "wrapped_training always", "wrapped_training")

        assert "so do two runs of A, from step 2" in result["headline"]
        assert "implementation" not in [cause["id"] for cause in result["causes"]]

    def test_a_failed_command_is_named(self, work):
        result = work.report("compare", "--exact", "native_training 2", "native_training 2; false")

        assert result.status == 2 and result["error"].startswith("command B exited with status 1")


def test_a_temporary_file_does_not_make_its_folder_the_runs_own(work):
    """torch.multiprocessing makes one for each rank, in a folder that other jobs use too."""
    work.write("shared/others.txt", "not ours")
    script = "import tempfile; tempfile.NamedTemporaryFile(dir='shared')"

    work.run("record", "--out", "run", "--", "python", "-c", script)

    logs = b"".join(log.read_bytes() for log in (work.folder / "run" / "processes").iterdir())
    assert b"/shared/tmp" in logs and b'/shared"' not in logs
