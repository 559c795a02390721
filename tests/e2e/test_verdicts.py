"""What a verdict may say."""

import shutil
import textwrap

import pytest

SAVES = """
    import os, time
    import numpy as np
    np.savez("weights.npz", w=np.ones(3) * {value})
    open("train.log", "w").write(str(time.time()))
    print("took", time.time())
"""


class TestItRestsOnTrainingState:
    def test_batches_are_evidence_only(self, work):
        result = work.report("check", "--", "wrapped_training")

        assert (result.status, result["verdict"], result["steps"]) == (0, "identical", 4)
        assert (result["tensors"], result["elements"], result["max_abs"]) == (2, 5, 0)

    def test_logs_and_timings_do_not_count(self, work):
        work.write("train.py", SAVES.format(value=1))

        result = work.report("check", "--", "python", "train.py")

        assert result["verdict"] == "identical"
        assert "weights.npz" in result["notes"][0]
        assert result["excused"] == ["logs that differ: train.log"]

    def test_saved_checkpoints_count_when_no_step_is_seen(self, work):
        work.write("train.py", SAVES.format(value="os.getpid()"))

        result = work.report("check", "--", "python", "train.py")

        assert result.status == 1
        first = result["first_divergence"]
        assert (first["kind"], first["name"], first["file"]) == ("file", "w", "weights.npz")

    def test_named_files_count_beside_steps(self, work):
        command = "wrapped_training; mkdir -p a/b; echo $$ > a/b/out.txt"

        result = work.report("check", "--artifacts", "**/*.txt", "--", "sh", "-c", command)

        assert (result["verdict"], result["first_divergence"]["name"]) == (
            "different",
            "a/b/out.txt",
        )

    def test_a_log_beside_the_checkpoints_of_a_named_folder_does_not_count(self, work):
        work.write("out/train.py", SAVES.format(value=1))

        result = work.report(
            "check", "--artifacts", "out", "--", "sh", "-c", "cd out; python train.py"
        )

        assert result["verdict"] == "identical"
        assert result["excused"] == ["logs that differ: out/train.log"]

    def test_a_named_folder_without_checkpoints_counts_beside_one_with_them(self, work):
        work.write("out/train.py", SAVES.format(value=1))
        command = "mkdir -p text; echo $$ > text/sample; cd out; python train.py"

        result = work.report(
            "check", "--artifacts", "out", "--artifacts", "text", "--", "sh", "-c", command
        )

        assert result["first_divergence"]["name"] == "text/sample", result

    def test_a_difference_that_passes_still_counts(self, work):
        result = work.report("check", "--", "wrapped_training", "passing")

        assert (result["verdict"], result["first_divergence"]["step"]) == ("different", 2)
        assert result["differing"] == []

    def test_a_longer_run_is_different(self, work):
        result = work.report("check", "--", "wrapped_training", "longer")

        assert (result["verdict"], result["first_divergence"]["step"]) == ("different", 5)


class TestLoggedValues:
    def check(self, work, body, *options):
        head = "import os, numpy as np, traindiff\nfrom traindiff.marks import Mark\n"
        work.write("train.py", head + textwrap.dedent(body))
        return work.report("check", *options, "--", "python", "train.py")

    def test_count_in_a_script_that_only_evaluates(self, work):
        result = self.check(work, "traindiff.log('tokens', 2**70 + os.getpid())")

        assert result["first_divergence"]["name"].startswith("tokens"), result

    def test_do_not_hide_a_saved_checkpoint(self, work):
        result = self.check(work, "traindiff.log('score', 1); np.save('w.npy', [os.getpid()])")

        assert result["verdict"] == "different", result

    def test_count_at_the_steps_that_every_leaves_out(self, work):
        body = """
            training = Mark()
            training.begin(w=np.zeros(2))
            for step in range(1, 9):
                traindiff.log("score", os.getpid() * (step == 3))
                training.step(w=np.full(2, step))
        """

        assert self.check(work, body, "--every", "5")["verdict"] == "different"

    def test_that_are_no_numbers_were_not_seen(self, work):
        result = self.check(
            work,
            "traindiff.log('name', object()); traindiff.log('score', 1); np.save('w.npy', [1.0])",
        )

        assert result.status == 2 and "name, which is" in result["error"], result


class TestIdenticalMeansEqualBits:
    def test_the_sign_of_zero_differs(self, work):
        result = work.report("check", "--", "wrapped_training", "zero")

        assert result["verdict"] == "different"
        (row,) = result["differing"]  # The buffer with the same NaN on both sides is equal.
        assert (row["mismatched"], row["max_abs"], row["worst"]["index"]) == (1, 0, [1, 0])

    def test_equal_checkpoints_with_nan_are_identical(self, work):
        work.write("train.py", SAVES.format(value="np.nan"))

        assert work.report("check", "--", "python", "train.py")["verdict"] == "identical"


class TestNeverIdentical:
    @pytest.mark.parametrize(
        ("command", "verdict", "reason"),
        [
            ("true", "inconclusive", "hooks did not load"),
            ("python -c pass", "inconclusive", "--artifacts"),
            ("python -I -c pass", "inconclusive", "python -I"),
            ("wrapped_training status", "error", "status 3"),
            ("wrapped_training status | cat", "inconclusive", "status 3"),
            ("wrapped_training; kill -9 $$", "error", "signal 9"),
            ("wrapped_training vanish", "inconclusive", "before its final state"),
            ("wrapped_training throw", "inconclusive", "exception"),
            ("wrapped_training shape", "inconclusive", "does not match"),
            ("wrapped_training nan", "inconclusive", "NaN"),
            ("wrapped_training nan-loss", "inconclusive", "loss is NaN"),
        ],
    )
    def test_runs_that_show_nothing_sound(self, work, command, verdict, reason):
        result = work.report("check", "--", "sh", "-c", command)

        assert (result.status, result["verdict"]) == (2, verdict), result
        assert reason in result["error"]

    def test_a_python_failure_that_the_shell_hides(self, work):
        work.write(
            "train.py",
            """
            import jax
            w = jax.numpy.ones(2)
            for _ in range(2):
                w = w - jax.grad(lambda w: w.sum())(w)
            raise KeyError("late")
            """,
        )

        result = work.report("check", "--", "sh", "-c", "python train.py || true")

        assert result["verdict"] == "inconclusive"
        assert "KeyError" in result["error"] and "KeyError" in result["output_tail"][-1]

    def test_a_training_thread_that_fails(self, work):
        script = """
            import threading
            import numpy as np
            from traindiff.marks import Mark

            def train():
                training = Mark()
                training.begin(w=np.zeros(2))
                training.step(w=np.ones(2))
                raise KeyError("late")

            threading.Thread(target=train).start()
        """
        work.write("train.py", script)

        result = work.report("check", "--", "python", "train.py")

        assert result["verdict"] == "inconclusive" and "KeyError" in result["error"], result

    @pytest.mark.parametrize("artifacts", [[], ["--artifacts", "*.npy"]])
    def test_a_file_left_by_an_earlier_run(self, work, artifacts):
        work.write(
            "train.py",
            """
            import os
            import numpy as np
            if not os.path.exists("w.npy"):
                np.save("w.npy", np.ones(3))
            open("w.npy", "r+b").close()
            """,
        )
        work.execute("python", "train.py")

        result = work.report("check", *artifacts, "--", "python", "train.py")

        assert result["verdict"] == "inconclusive", result

    def test_a_recording_that_is_cut_or_changed_at_any_byte(self, work):
        work.run("record", "--out", "whole", "--", "native_training", "1")
        shutil.copytree(work.folder / "whole", work.folder / "damaged")
        (log,) = (work.folder / "damaged" / "processes").glob("rank0*")
        content = log.read_bytes()
        assert work.run("diff", "whole", "damaged").status == 0

        for position in range(0, len(content), 3):
            flipped = bytes([content[position] ^ 4])
            for damaged in (
                content[:position],
                content[:position] + flipped + content[position + 1 :],
            ):
                log.write_bytes(damaged)
                assert work.run("diff", "whole", "damaged").status == 2, position
        log.unlink()
        assert work.run("diff", "damaged", "damaged").status == 2

    def test_what_is_skipped_is_listed(self, work):
        result = work.report("check", "--steps", "2", "--", "wrapped_training")

        assert (result["verdict"], result["steps"]) == ("identical", 2)
        assert result["skipped"] == ["everything after step 2 (--steps)"]


def test_identical_names_the_profile_the_runs_and_what_it_leaned_on(work):
    work.write("train.py", SAVES.format(value="np.random.rand()"))

    result = work.report("check", "--runs", "3", "--", "python", "train.py")

    assert (result["verdict"], result["runs"], result["profile"]) == ("identical", 3, "standard")
    assert "3 runs" in result.stdout and "profile standard" in result.stdout
    assert "NumPy's global generator" in result["leaned_on"][0]


def test_identical_names_the_generator_of_a_worker(work):
    script = """
        import multiprocessing
        import numpy as np

        def draw(_):
            return np.random.rand()

        with multiprocessing.get_context("fork").Pool(1) as pool:
            np.save("w.npy", pool.map(draw, range(2)))
    """
    work.write("train.py", script)

    result = work.report("check", "--", "python", "train.py")

    assert result.status == 0 and "NumPy's global generator" in result["leaned_on"][0], result


def test_a_draw_that_the_first_run_hands_on_is_not_missed(work):
    work.write(
        "train.py",
        """
        import os
        import numpy as np
        if not os.path.exists("split.txt"):
            np.savetxt("split.txt", np.random.default_rng().random(3))
        np.save("w.npy", np.loadtxt("split.txt"))
        """,
    )

    assert work.report("check", "--", "python", "train.py")["verdict"] == "different"


def test_memory_that_is_never_written_differs_even_where_it_happens_to_be_zero(work):
    work.write("train.py", SAVES.format(value="np.empty(10**6)[-1]"))

    assert work.report("check", "--profile", "none", "--", "python", "train.py").status == 1


def test_check_makes_no_experiment_so_it_proves_nothing(work):
    work.write("train.py", SAVES.format(value="np.random.rand()"))

    result = work.report("check", "--profile", "none", "--", "python", "train.py")

    (cause,) = result["causes"]
    assert (cause["id"], cause["status"]) == ("unseeded-rng", "likely")
    assert "never seeded" in cause["evidence"]


def test_no_cause_is_listed_without_evidence(work):
    result = work.report("check", "--", "wrapped_training", "always")

    assert (result["verdict"], result["causes"]) == ("different", [])


def test_watching_changes_no_draw_and_no_setting(work):
    work.write(
        "train.py",
        """
        import os, random
        import numpy as np
        random.seed(1); np.random.seed(2)
        if os.fork() == 0:
            os._exit(0)
        print(random.random(), np.random.rand(), np.random.default_rng(3).random())
        print(sorted(name for name in os.environ if "OMP_" in name or "HASHSEED" in name))
        """,
    )

    work.run("record", "--profile", "none", "--out", "run", "--", "python", "train.py")

    log = (work.folder / "run" / "output.log").read_text()
    assert log == work.execute("python", "train.py").stdout != ""


def test_plain_files_whose_names_hold_the_time_are_paired(work):
    command = "echo 1,2,3 > predictions_$(date +%s%N).csv"

    result = work.report("check", "--artifacts", "predictions_*", "--", "sh", "-c", command)

    assert result["verdict"] == "identical", result


def test_a_replay_that_stops_early_leaves_no_file_of_its_own(work):
    script = """
        import os
        import numpy as np
        from traindiff.marks import Mark

        training = Mark()
        training.begin(w=np.zeros(2))
        for step in range(1, 10):
            for name in ("new.txt", "old.txt"):
                open(name, "w").write(str(step))
            training.step(w=np.full(2, step * os.getpid() if step > 3 else 1))
    """
    work.write("train.py", script)
    work.write("old.txt", "")

    result = work.report("check", "--seed", "7", "--set", "A=b", "--", "python", "train.py")

    # The first, one on its files, one without them, and the replay.
    assert result["launches"] == 4 and not (work.folder / "new.txt").exists()
    assert (work.folder / "old.txt").read_text() == ""
    assert "traindiff explain --seed 7 --set A=b -- python train.py" in result.stdout
