"""Commands leave the user's files as they found them, and other programs' changes alone."""

import os
import re
from pathlib import Path

import pytest
from support import has_printed, start, tree_of, wait_until

UNSEEDED = "import os, numpy as np\nw = np.random.default_rng().normal(size=4)\n"
SEEDED = "import os, numpy as np\nw = np.random.default_rng(0).normal(size=4)\n"


def old_checkpoints(work):
    for name in ("best", "paper"):
        work.write(f"out/{name}.txt", f"a week of training: {name}")
    return tree_of(work.folder)


class TestFilesEndAsTheyBegan:
    def test_after_a_clean_up_that_only_another_date_sets_off(self, work):
        work.write(
            "train.py",
            SEEDED
            + "import glob, time\n"
            + "for old in glob.glob('out/*'):\n"
            + "    if time.time() - os.path.getmtime(old) > 90 * 86400: os.remove(old)\n"
            + "np.save('out/current.npy', w)\n",
        )
        before = old_checkpoints(work)
        assert work.run("explain", "--runs", 2, "--", "python", "train.py").status == 0
        assert tree_of(work.folder) == before

    @pytest.mark.parametrize(
        "words",
        [
            ["check", "--", "sh", "job.sh"],
            ["explain", "--", "sh", "job.sh"],
            ["sweep", "--", "sh", "job.sh"],
            ["bisect", "--good", "good.env", "--bad", "bad.env", "--", "sh", "job.sh"],
            ["compare", "--exact", "sh job.sh", "sh job.sh"],
            ["compare", "sh job.sh", "sh job.sh"],
        ],
        ids=lambda words: " ".join(words[:2]),
    )
    def test_in_every_command_that_experiments(self, work, words):
        outside = work.root / "outside"
        outside.mkdir()
        (outside / "shard").write_text("data")
        work.write("job.sh", f"rm out/best.txt; echo $K > out/paper.txt; mv {outside}/shard .")
        work.write("good.env", "K=1")
        work.write("bad.env", "K=2")
        before = {**old_checkpoints(work), **tree_of(outside)}
        assert work.report(*words)["verdict"] != "error"
        assert tree_of(work.folder, outside) == before

    def test_but_not_in_the_users_own_runs(self, work):
        work.run("record", "--out", work.root / "recorded", "--", "touch", "one")
        work.run("run", "--steps", 1, "--", "touch", "two")
        assert sorted(os.listdir(work.folder)) == ["one", "two"]

    def test_with_the_time_of_a_folder(self, work):
        old_checkpoints(work)
        os.utime(work.folder / "out", (1e9, 1e9))
        work.run("check", "--", "sh", "-c", "echo 1 > out/new; rm out/best.txt")
        assert (work.folder / "out").stat().st_mtime == 1e9

    def test_in_a_child_with_an_empty_environment(self, work):
        before = old_checkpoints(work)
        script = "import os, subprocess\nsubprocess.run(['/bin/rm', 'out/best.txt'], env={})\n"
        script += "os.environ.clear()\nos.system('echo 1 > out/paper.txt')\n"
        script += "os.waitpid(os.posix_spawn('/bin/echo', ['echo'], {}, file_actions=["
        script += "(os.POSIX_SPAWN_OPEN, 1, 'new', os.O_WRONLY | os.O_CREAT, 0o600)]), 0)"
        assert work.report("check", "--", "python", "-c", script)["verdict"] == "identical"
        assert tree_of(work.folder) == before

    def test_beside_the_users_own_preloaded_library(self, work):
        command = ["sh", "-c", "grep -c libm.so /proc/$$/maps > seen.txt; cat seen.txt"]
        result = work.report("check", "--", *command, env={"LD_PRELOAD": "libm.so.6"})
        assert int(Path(result["logs"][0]).read_text()) > 0
        assert (result["files"], os.listdir(work.folder)) == (1, [])

    def test_a_mode_that_a_copy_brought_along(self, work):
        work.write("model.txt", "old")
        before = tree_of(work.folder)
        work.run("check", "--", "sh", "-c", "echo 1 > new; chmod 700 new; cp -p new model.txt")
        assert tree_of(work.folder) == before

    def test_when_the_undo_itself_is_killed(self, work):
        for number in range(3000):
            work.write(f"data/{number}", str(number))
        before = tree_of(work.folder)
        gate = work.root / "gate"
        script = f"rm -r data; until [ -e {gate} ]; do sleep 0.01; done; exit 1"
        launcher = start(work, "check", "--", "sh", "-c", script)
        wait_until(lambda: not (work.folder / "data").exists())
        gate.touch()
        while not (work.folder / "data").exists():
            assert launcher.poll() is None or (work.folder / "data").exists()
        launcher.kill()
        launcher.communicate(timeout=60)
        assert tree_of(work.folder) == before


class TestAnOldSelfThatCannotBeKept:
    def test_stops_the_command_before_it_is_lost(self, work):
        # A limit on the size of files fails the copy as a full disk does.
        (work.folder / "model.bin").write_bytes(os.urandom(20 << 20))
        before = tree_of(work.folder)
        script = "trap '' XFSZ; echo 1 > first; ulimit -f 12000; echo new > model.bin; sleep 60"
        result = work.report("check", "--", "bash", "-c", script)
        assert (result.status, result["verdict"]) == (2, "error")
        assert "model.bin" in result["error"] and "XDG_CACHE_HOME" in result["error"]
        assert tree_of(work.folder) == before

    def test_is_not_needed_for_a_file_that_is_only_read_or_appended_to(self, work):
        (work.folder / "data.bin").write_bytes(os.urandom(20 << 20))
        script = "trap '' XFSZ; echo 1 >> data.bin; ulimit -f 12000; wc -l data.bin > count.txt"
        assert work.report("check", "--", "bash", "-c", script)["verdict"] != "error"


class TestAnotherProgram:
    def meanwhile(self, work, script, action):
        """Acts while the first run waits; the script says when that is."""
        out, gate = work.root / "out", work.root / "gate"
        wait = f"print('waiting', flush=True)\nwhile not os.path.exists('{gate}'): time.sleep(0.01)"
        work.write("train.py", "import os, time\n" + script.replace("WAIT", wait))
        launcher = start(work, "check", "--out", out, "--", "python", "train.py")
        wait_until(lambda: has_printed(out, "waiting"))
        action()
        gate.touch()
        return launcher.communicate(timeout=60)[0]

    def test_keeps_its_new_file_in_a_folder_that_a_run_made(self, work):
        script = "os.makedirs('out', exist_ok=True); open('out/ours', 'w').write('1')\nWAIT"
        self.meanwhile(work, script, lambda: work.write("out/theirs", "2"))
        assert os.listdir(work.folder / "out") == ["theirs"]

    @pytest.mark.parametrize("existed", [False, True])
    def test_keeps_the_model_that_it_wrote_over_a_runs(self, work, existed):
        if existed:
            work.write("model.bin", "the old one")
        script = "with open('model.bin', 'w+') as f: f.write('ours')\nWAIT"
        text = self.meanwhile(work, script, lambda: work.write("model.bin", "the real run's"))
        assert (work.folder / "model.bin").read_text() == "the real run's"
        if existed:
            for _ in range(101):  # Pruning does not take it.
                (work.root / "cache" / "traindiff" / "runs" / f"9{_}").mkdir(parents=True)
            work.run("check", "--", "true")
            kept = re.search(r"the\s+earlier\s+version\s+is\s+(\S+)", text)[1]
            assert Path(kept).read_text() == "the old one"

    @pytest.mark.parametrize("existed", [False, True])
    def test_keeps_its_row_between_those_of_a_run(self, work, existed):
        start_of_file = "old\n" if existed else ""
        if existed:
            work.write("results.csv", start_of_file)

        def add_row():
            with open(work.folder / "results.csv", "a") as file:
                file.write("theirs\n")

        script = (
            "f = open('results.csv', 'a', buffering=1); f.write('one\\n')\nWAIT\nf.write('two\\n')"
        )
        self.meanwhile(work, script, add_row)
        assert (work.folder / "results.csv").read_text() == start_of_file + "theirs\n"

    def test_keeps_its_row_where_a_runs_writes_cannot_be_seen(self, work):
        work.write("results.csv", "old\n")
        script = "import subprocess\nf = open('results.csv', 'a')\n"
        script += (
            "subprocess.run(['echo', 'one'], stdout=f)\ntime.sleep(0.3)\nWAIT\ntime.sleep(0.3)"
        )
        text = self.meanwhile(
            work,
            script + "\nopen('w.txt', 'w').write('1')",
            lambda: work.execute("sh", "-c", "echo theirs >> results.csv"),
        )
        rows = (work.folder / "results.csv").read_text().split()
        assert rows[0] == "old" and "theirs" in rows
        assert "\nINCONCLUSIVE" in text and "another program added rows" in text

    def test_is_not_suspected_where_a_run_rewrites_what_it_appended_to(self, work):
        work.write("table", "old\n")
        before = tree_of(work.folder)
        script = "{ echo 0; sleep 0.3; } >> table; for n in 1 2 3 4; do echo $n > table; done"
        result = work.report("check", "--", "sh", "-c", script)
        assert (result["verdict"], tree_of(work.folder)) == ("identical", before)

    def test_that_takes_a_folders_name_does_not_stop_the_undo(self, work):
        for name in ("first", "data/removed", "data/moved"):
            work.write(name, name)
        script = "import shutil\nif os.path.isdir('data'):\n"
        script += (
            "    os.remove('first'); os.rename('data/moved', 'moved'); shutil.rmtree('data')\n"
        )
        text = self.meanwhile(work, script + "WAIT", lambda: work.write("data", "theirs"))
        assert (work.folder / "first").read_text() == "first"
        assert (work.folder / "data").read_text() == "theirs"
        kept = re.findall(r"earlier\s+version\s+is\s+(\S+)", text)
        assert {Path(path).read_text() for path in kept} == {"data/removed", "data/moved"}

    def test_that_is_a_second_traindiff_waits(self, work):
        work.write("train.py", "import sys, time\n" + SEEDED.replace("(0)", "(eval(sys.argv[1]))"))
        with open(work.folder / "train.py", "a") as script:
            script.write("np.save('model.npy', w); time.sleep(0.3)")
        both = [start(work, "check", "--", "python", "train.py", seed) for seed in ("None", "0")]
        texts = [each.communicate(timeout=120)[0] for each in both]
        assert [each.returncode for each in both] == [1, 0]
        assert "waiting for another traindiff" in "".join(texts)


class TestCaches:
    @pytest.mark.parametrize(
        ("cache", "name", "download", "result"),
        [
            (
                "huggingface",
                "blob",
                "open(hub + '/part', 'wb').write(os.urandom(9))\n"
                "    os.rename(hub + '/part', hub + '/blob')",
                "w",
            ),
            (
                "torch",
                "base.npy",
                "np.save(hub + '/base.npy', np.ones(3))",
                "w + np.load(hub + '/base.npy').sum()",
            ),
        ],
        ids=["bytes", "weights"],
    )
    def test_a_download_of_a_known_library_stays_and_is_made_once(
        self, work, cache, name, download, result
    ):
        hub = work.root / "cache" / cache / "hub"
        work.write(
            "train.py",
            SEEDED
            + f"hub = '{hub}'\nif not os.path.exists(hub):\n"
            + f"    os.makedirs(hub); {download}\n"
            + f"np.save('w.npy', {result})\n",
        )
        report = work.report("check", "--", "python", "train.py")
        assert (report["verdict"], report["launches"]) == ("identical", 2)
        assert os.listdir(hub) == [name]

    def test_a_scratch_folder_is_no_cache_because_a_variable_points_at_it(self, work):
        scratch = work.root / "scratch"
        scratch.mkdir()
        work.write("train.py", UNSEEDED + f"np.save('{scratch}/w.npy', w)")
        result = work.report(
            "check", "--", "python", "train.py", env={"MPLCONFIGDIR": str(scratch)}
        )
        assert (result["verdict"], os.listdir(scratch)) == ("different", [])

    @pytest.mark.parametrize(("script", "stays"), [(SEEDED, True), (UNSEEDED, False)])
    def test_in_an_unknown_cache_only_what_repeats_stays(self, work, script, stays):
        cached = work.root / "cache" / "project" / "split.npy"
        work.write(
            "train.py",
            script
            + f"if not os.path.exists('{cached}'):\n"
            + f"    os.makedirs('{cached.parent}', exist_ok=True); np.save('{cached}', w)\n"
            + f"np.save('w.npy', np.load('{cached}') * 2)\n",
        )
        result = work.report("check", "--", "python", "train.py")
        assert (result["verdict"], cached.exists()) == (
            "identical" if stays else "different",
            stays,
        )


class TestFilesOfAnEarlierRun:
    def test_that_change_the_next_are_the_cause(self, work):
        work.write("train.py", SEEDED + "np.save('w.npy', w + os.path.exists('w.npy'))")
        result = work.report("check", "--", "python", "train.py")
        assert (result["verdict"], result["launches"]) == ("different", 3)
        assert [cause["id"] for cause in result["causes"]] == ["leftover-file"]

    @pytest.mark.parametrize(
        "saving",
        [
            "os.mkdir('out'); np.save('out/w.npy', w)",
            "os.path.exists('w.npy') or np.save('w.npy', w)",
        ],
    )
    @pytest.mark.parametrize("command", [["check"], ["explain", "--runs", 3]])
    def test_that_only_put_the_next_off_are_no_fault(self, work, saving, command):
        work.write("train.py", SEEDED + saving)
        result = work.report(*command, "--", "python", "train.py")
        assert result["verdict"] == "identical", result
        assert any("files of an earlier run" in note for note in result["notes"])

    def test_do_not_excuse_a_failure_that_came_by_chance(self, work):
        script = "mkdir -p out; echo 1 > out/w.txt; case $TRAINDIFF_RECORDING in *002) exit 1; esac"
        assert work.report("check", "--", "sh", "-c", script)["verdict"] == "error"

    def test_may_gain_rows_under_one_header(self, work):
        work.write(
            "train.py",
            SEEDED
            + "import time\nis_new = not os.path.exists('results.csv')\n"
            + "with open('results.csv', 'a') as f:\n"
            + "    f.write('time,score\\n' * is_new + f'{time.time()},{w[0]}\\n')\n",
        )
        result = work.report("check", "--", "python", "train.py")
        assert (result["verdict"], result["launches"]) == ("identical", 2)


def test_keep_leaves_the_first_run_and_not_the_last(work):
    work.write("train.py", UNSEEDED + "print(w[0]); open('w.txt', 'w').write(str(w[0]))")
    result = work.report("check", "--keep", "--", "python", "train.py")
    assert (work.folder / "w.txt").read_text() == Path(result["logs"][0]).read_text().strip()


def test_keep_leaves_rows_under_the_name_that_remains(work):
    work.write("rows", "old\n")
    os.link(work.folder / "rows", work.folder / "copy")
    (work.root / "plan").write_text("append rows new\nremove rows -\nwrite result 1\n")
    work.run("check", "--keep", "--", "static_file_operations", work.root / "plan")
    assert (work.folder / "copy").read_text() == "old\nnew"


def test_a_file_that_a_rust_library_renames_into_place(work):
    work.write("model.safetensors", "a week of training")
    work.write(
        "train.py",
        UNSEEDED + "from safetensors.numpy import save_file\n"
        "for name in ('model', 'copy'): save_file({'w': w}, name + '.safetensors')",
    )
    before = tree_of(work.folder)
    result = work.report("check", "--", "python", "train.py")
    assert (len(result["differing"]), result["warnings"]) == (2, [])
    assert tree_of(work.folder) == before


class TestAProgramThatIsLinkedStatically:
    @pytest.mark.parametrize(
        "shell", [[], ["sh", "-c", '"$@"; true', "sh"]], ids=["first", "child"]
    )
    def test_loses_no_file(self, work, shell):
        before = old_checkpoints(work)
        plan = work.root / "plan"
        plan.write_text("write out/best.txt new\nremove out/paper.txt -\nwrite made.txt 1\n")
        result = work.report("check", "--", *shell, "static_file_operations", plan)
        assert tree_of(work.folder) == before, result
        assert (result["verdict"], result["files"]) == ("identical", 2)


class TestReportOptions:
    @pytest.mark.parametrize(
        ("option", "name", "text"),
        [
            ("--json", "config.json", '{"lr": 0.1}'),
            ("--json", "mine.json", '{"schema": 1, "verdict": "mine"}'),
            ("--html", "index.html", "<!DOCTYPE html><html><body>about traindiff</body></html>"),
            ("--junit", "pytest.xml", '<?xml version="1.0"?><testsuites name="pytest"/>'),
        ],
    )
    def test_replace_only_a_report_of_ours(self, work, option, name, text):
        path = work.write(name, text)
        result = work.run("check", option, name, "--", "touch", "x")
        assert (result.status, path.read_text()) == (2, text)
        assert "not a traindiff report" in result.text
        path.unlink()
        for word in ("first", "second"):
            work.run("check", option, name, "--", "sh", "-c", f"echo {word}; exit 1")
            assert word in path.read_text()

    def test_not_even_one_that_the_kept_run_has_made(self, work):
        result = work.run(
            "check", "--keep", "--json", "m.json", "--", "sh", "-c", "echo 1 > m.json"
        )
        assert (result.status, (work.folder / "m.json").read_text()) == (2, "1\n")
