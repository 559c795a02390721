import json
import signal
import subprocess
from pathlib import Path

import pytest
from support import wait_until

DOUBLING_MERGES = "set:\n  <<:\n  - &m0 {A: 1}\n" + "".join(
    f"  - &m{i + 1} {{<<: [{', '.join([f'*m{i}'] * 40)}]}}\n" for i in range(7)
)


def variables(work, *options, env=None):
    result = work.run("run", *options, "--", "env", "-0", env=env)
    assert result.status == 0, result
    return dict(entry.split("=", 1) for entry in result.stdout.split("\0") if entry), result.stderr


class TestPins:
    def test_profiles(self, work):
        none, standard, strict = (
            variables(work, "--profile", p)[0] for p in ("none", "standard", "strict")
        )

        assert {name for name in none if none[name] != work.environment.get(name)} == {"PYTHONPATH"}
        assert standard["CUBLAS_WORKSPACE_CONFIG"] == strict["CUBLAS_WORKSPACE_CONFIG"] == ":4096:8"
        assert "OMP_NUM_THREADS" not in standard and strict["OMP_NUM_THREADS"] == "1"

    def test_set_beats_the_environment_which_beats_the_profile(self, work):
        mine = {"PYTHONHASHSEED": "5", "NCCL_ALGO": "Tree"}

        got, warnings = variables(work, "--set", "NCCL_ALGO=[a,b]", env=mine)

        assert (got["PYTHONHASHSEED"], got["NCCL_ALGO"]) == ("5", "[a,b]")
        assert "PYTHONHASHSEED=5" in warnings and "NCCL_ALGO=Tree" in warnings

    def test_xla_flags_are_merged_with_ours_first(self, work):
        mine = "--xla_gpu_autotune_level=2 bare"

        got, warnings = variables(work, env={"XLA_FLAGS": mine})

        assert got["XLA_FLAGS"].startswith("--xla_gpu_deterministic_ops=true ")
        assert got["XLA_FLAGS"].endswith(" " + mine)
        assert "--xla_gpu_autotune_level=2" in warnings

    def test_a_pin_does_not_mask_the_users_variable(self, work):
        mine = {"OMP_NUM_THREADS": "2", "PYTORCH_ALLOC_CONF": "expandable_segments:True"}

        got, _ = variables(work, "--profile", "strict", env=mine)

        assert "MKL_NUM_THREADS" not in got and "PYTORCH_CUDA_ALLOC_CONF" not in got

    def test_a_profile_takes_nothing_from_the_script(self, work):
        script = (
            "import os; os.environ.setdefault('NCCL_ALGO', 'Tree');"
            "os.environ['NCCL_NVLS_ENABLE'] = '0'; os.environ.setdefault('NCCL_NVLS_ENABLE', '1');"
            "assert os.environ['NCCL_NVLS_ENABLE'] == '0';"
            "os.environ['XLA_FLAGS'] = '--xla_gpu_autotune_level=2 --mine';"
            "print(*map(os.getenv, ['NCCL_ALGO', 'PYTORCH_CUDA_ALLOC_CONF', 'XLA_FLAGS']))"
        )

        output = work.run("run", "--", "python", "-c", script).stdout

        flags = "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=2 --mine"
        assert output == f"Tree None {flags}\n"

    def test_exports_survive_the_shell(self, work):
        value = 'it\'s $(touch hacked) `x`\n"é"'
        exports = work.run("env", "--seed", "3", "--set", f"NOTE={value}").stdout
        script = "import os, random; print(os.environ['NOTE'], random.random())"

        output = work.execute("sh", "-c", exports + 'python -c "$0"', script).stdout

        assert output == f"{value} 0.23796462709189137\n"
        assert not (work.folder / "hacked").exists()

    def test_a_profile_file(self, work):
        work.write("profiles/base.yaml", "extends: standard\ndrop: [NCCL_ALGO]\nset: {A: 007}\n")
        text = "\ufeff# mine\r\nextends: base.yaml\r\nseed: 4\r\npin: OMP_NUM_THREADS\r\n"
        (work.folder / "profiles" / "mine.yaml").write_bytes(text.encode())

        got, _ = variables(work, "--profile", "profiles/mine.yaml")

        assert (got["A"], got["OMP_NUM_THREADS"], got["TRAINDIFF_SEED"]) == ("007", "1", "4")
        assert "NCCL_ALGO" not in got

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("seed: 1\nextend: standard", "p.yaml:2: unknown key 'extend'; did you mean 'extends'"),
            ("pin: [OMP_NUM_THREAD]", "did you mean OMP_NUM_THREADS"),
            ("set:\n  torch.deterministic: maybe", "p.yaml:2: torch.deterministic is one of"),
            ("set: {A: 1, A: 2}", "given twice"),
            ("extends:\n\nseed: 1", "p.yaml:1: 'extends' needs a value"),
            ("extends: [none, strict]", "'extends' needs a single value"),
            ("extends:\xa0none # why\nseed: 1", "no-break space"),
            ("seed: -1", "whole number"),
            ("extends: p.yaml", "circle"),
            ("set: &a {<<: *a}", "circle"),
            ("set: " + "[" * 100 + "]" * 100, "limit of 64 levels"),
            pytest.param("set: " + "[" * 9000, "limit of 64 levels", id="deep"),
            pytest.param(DOUBLING_MERGES, "limit of 300,000 keys", id="merges"),
            pytest.param("#" * 3_000_000, "limit of 2", id="large"),
            ("{seed: 1},", "p.yaml:1: not valid YAML: something such as a comma"),
            ("set: [", "not valid YAML"),
            ("set:\n\tA: 1", "not tabs"),
            ("", "empty"),
        ],
    )
    def test_a_bad_profile_file(self, work, text, message):
        work.write("p.yaml", text)

        result = work.run("env", "--profile", "p.yaml")

        assert result.status == 2 and message in result.stderr, result

    def test_endless_settings_are_refused(self, work):
        for words, message in (
            (["suite", "/dev/zero"], "limit of 2"),
            (
                ["bisect", "--good", "/dev/zero", "--bad", "/dev/zero", "--", "true"],
                "limit of 64 MiB",
            ),
        ):
            result = work.run(*words)
            assert result.status == 2 and message in result.stderr, result

    def test_strict_fixes_addresses(self, work):
        if work.execute("setarch", "-R", "true").returncode != 0:
            pytest.skip("this system does not allow turning off address randomisation")
        command = ("run", "--profile", "strict", "--", "python", "-c", "print(id(object()))")

        assert work.run(*command).stdout == work.run(*command).stdout != ""


class TestSeeds:
    DRAW = "import random, numpy; print(random.random(), numpy.random.rand())"

    def test_by_rank(self, work):
        def draw(seed, rank):
            return work.run(
                "run", "--seed", seed, "--", "python", "-c", self.DRAW, env={"RANK": rank}
            ).stdout

        assert draw("5", "2") == draw("7", "0") != draw("5", "0")

    def test_pytorch_is_pinned_before_the_script_and_the_scripts_seed_wins(self, work):
        script = (
            "import torch;"
            "print(torch.initial_seed(), torch.are_deterministic_algorithms_enabled());"
            "torch.manual_seed(8); print(torch.initial_seed())"
        )

        assert work.run("run", "--seed", "3", "--", "python", "-c", script).stdout == "3 True\n8\n"

    @pytest.mark.parametrize("method", ["fork", "spawn"])
    def test_children_repeat_and_differ_from_each_other(self, work, method):
        work.write(
            "draw.py",
            f"""
            import multiprocessing, random
            def draw():
                print(random.random())
            if __name__ == "__main__":
                for _ in range(2):
                    child = multiprocessing.get_context("{method}").Process(target=draw)
                    child.start()
                    child.join()
                draw()
            """,
        )

        first, second = (work.run("run", "--", "python", "draw.py").stdout for _ in range(2))

        assert first == second and len(set(first.split())) == 3


class TestFindings:
    def test_settings_that_are_late_or_overridden(self, work):
        work.write(
            "train.py",
            """
            import os
            os.environ["PYTHONHASHSEED"] = "1"
            os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":16:8"
            import torch
            os.environ["OMP_NUM_THREADS"] = "1"
            torch.use_deterministic_algorithms(False)
            w = torch.ones(2, requires_grad=True)
            w.sum().backward()
            w.data -= w.grad
            """,
        )

        warnings = work.run("record", "--out", "run", "--", "python", "train.py").stderr

        assert "train.py:2 sets PYTHONHASHSEED too late" in warnings
        assert "train.py:3 sets CUBLAS_WORKSPACE_CONFIG, overriding" in warnings
        assert "train.py:5 sets OMP_NUM_THREADS too late" in warnings
        assert "overrode torch.deterministic" in warnings

    def test_a_refused_op_is_named(self, work):
        work.write(
            "train.py", "import torch\ntorch.zeros(3).put_(torch.tensor([0, 0]), torch.ones(2))"
        )

        result = work.report("check", "--", "python", "train.py")

        assert (result.status, result["verdict"]) == (2, "inconclusive")
        (cause,) = result["causes"]
        assert (cause["op"], cause["file"], cause["line"]) == ("put_", "train.py", 2)

    def test_a_failed_run_shows_its_status_its_last_lines_and_its_log(self, work):
        result = work.report(
            "check", "--", "sh", "-c", r"seq 100; printf '\033[2Jboom\n' >&2; exit 7"
        )

        assert (result.status, result["verdict"], result["launches"]) == (2, "error", 1)
        assert (
            "status 7" in result.text
            and "\\x1b[2Jboom" in result.text
            and "\x1b" not in result.text
        )
        assert result["logs"][0] in result.text
        assert Path(result["logs"][0]).read_text().startswith("1\n2\n")


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class TestProcesses:
    # A child that leaves the process group and ignores polite signals.
    STUBBORN = "setsid sh -c 'trap \"\" TERM INT; echo $$ > new; mv new pid; exec sleep 300' & "

    def test_timeout_leaves_no_child(self, work):
        result = work.report(
            "check", "--keep", "--timeout", "2s", "--", "sh", "-c", self.STUBBORN + "wait"
        )

        assert result.status == 2 and "--timeout" in result["error"]
        assert not is_alive(int((work.folder / "pid").read_text()))

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
    def test_ending_the_launcher_leaves_no_child(self, work, number):
        words = ["traindiff", "check", "--json", "r.json", "--", "sh", "-c", self.STUBBORN + "wait"]
        launcher = subprocess.Popen(words, cwd=work.folder, env=work.environment)
        wait_until((work.folder / "pid").exists)
        pid = int((work.folder / "pid").read_text())

        launcher.send_signal(number)

        status = launcher.wait(60)
        wait_until(lambda: not is_alive(pid))
        if number != signal.SIGKILL:
            assert status == 2
            assert "interrupted" in json.loads((work.folder / "r.json").read_text())["error"]

    def test_steps_stops_an_endless_script_and_lets_it_clean_up(self, work):
        work.write(
            "train.py",
            """
            import torch
            w = torch.ones(2, requires_grad=True)
            try:
                while True:
                    w.sum().backward()
                    w.data -= w.grad
            finally:
                torch.save(w, "last.pt")
                print("cleaned up", w.tolist())
            """,
        )

        result = work.run("run", "--profile", "none", "--steps", "3", "--", "python", "train.py")

        assert (result.status, result.stdout) == (0, "cleaned up [-5.0, -5.0]\n")
        assert not list(work.root.glob("cache/traindiff/runs/*"))

    @pytest.mark.parametrize(
        "command", [("run",), ("run", "--timeout", "60"), ("record", "--out", "r")]
    )
    def test_the_commands_own_status_is_returned(self, work, command):
        assert work.run(*command, "--", "sh", "-c", "exit 5").status == 5

    def test_arguments_reach_the_command_untouched(self, work):
        words = ["--steps", "--", "", "[a,b]", "-h", "a b"]

        for separator in (["--"], []):
            result = work.run("run", *separator, "printf", "<%s>", *words)
            assert result.stdout == "".join(f"<{word}>" for word in words)

    def test_every_run_reads_a_redirected_file_from_its_start(self, work):
        work.write("input.txt", "data")
        command = "traindiff check --keep --artifacts copy -- sh -c 'cat > copy' < input.txt"

        assert work.execute("sh", "-c", command).returncode == 0
        assert (work.folder / "copy").read_text() == "data"

    def test_a_prompt_on_the_terminal_fails_and_does_not_wait(self, work):
        words = ["traindiff", "record", "--out", "r", "--", "sh", "-c", "read word < /dev/tty"]
        script = "import os, pty, sys; print(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"

        assert work.execute("python", "-c", script, *words).stdout.split()[-1] == "2"

    def test_another_sitecustomize_still_runs(self, work):
        work.write("site/sitecustomize.py", "print('theirs')")
        script = "import random; print(random.random())"

        result = work.run("run", "--", "python", "-c", script, env={"PYTHONPATH": "site"})

        assert result.stdout == "theirs\n0.8444218515250481\n"


class TestBadInput:
    @pytest.mark.parametrize(
        ("words", "message"),
        [
            (["--", "no-such-program"], "cannot start no-such-program"),
            (["--", "python train.py"], "separate words"),
            ([], "needs a command"),
            (["--runs", "1", "--", "true"], "at least 2"),
            (["--timeout", "soon", "--", "true"], "--timeout takes a time"),
            (["--set", "A", "--", "true"], "NAME=VALUE"),
            (["--set", "torch.determinstic=on", "--", "true"], "did you mean torch.deterministic"),
            (["--profile", "strikt", "--", "true"], "no profile 'strikt'"),
            (["--stpes", "3", "--", "true"], "no option --stpes"),
        ],
    )
    def test_is_an_error_with_a_report(self, work, words, message):
        result = work.report("check", *words)

        assert (result.status, result["verdict"]) == (2, "error")
        assert message in result["error"] and message in result.stderr

    def test_nothing_of_the_users_is_overwritten(self, work):
        script = work.write("out/train.py", "print(1)")

        assert work.run("record", "--out", "out", "--", "true").status == 2
        assert work.run("check", "--json", script, "--", "true").status == 2
        assert list(script.parent.iterdir()) == [script] and script.read_text() == "print(1)"

    def test_a_usage_error_spares_a_file_that_is_no_report(self, work):
        config = work.write("config.json", '{"rate": 1}')

        assert work.run("check", "--stpes", "3", "train.py", "--json", config).status == 2
        assert config.read_text() == '{"rate": 1}'

    def test_a_mistyped_command_leaves_the_folder_free(self, work):
        assert work.run("record", "--out", "run", "--", "no-such-program").status == 2
        assert work.run("record", "--out", "run", "--", "native_training", "1").status == 0

    def test_git_bisect_skips_trouble(self, work):
        assert work.run("check", "--git-bisect", "--", "false").status == 125


def test_no_secret_is_stored(work):
    secrets = {
        "HF_TOKEN": "first-hidden",
        "AWS_SECRET_ACCESS_KEY": "second-hidden",
        "DATABASE_URL": "postgres://me:third-hidden@localhost/db",
        "INNOCENT": "a1B2c3D4e5F6g7H8i9J0hidden",
    }
    script = "import os; os.environ['API_KEY'] = 'hid' + 'den'"
    command = ["python", "-c", script, "first-hidden", "--password", "fourth-hidden"]
    env = {**secrets, "TOKENIZERS_PARALLELISM": "false"}

    work.run("record", "--out", "run", "--set", "MY_KEY=hidden", "--", *command, env=env)

    stored = b"".join(path.read_bytes() for path in work.folder.rglob("*") if path.is_file())
    assert b"hidden" not in stored and b'"TOKENIZERS_PARALLELISM": "false"' in stored


def test_a_secret_in_the_command_stays_out_of_its_quoted_output(work):
    words = ["Bearer", "first-hidden", "--token=second-hidden", "hf_a1B2c3D4e5F6g7H8i9J0hidden"]

    result = work.report("check", "--", "sh", "-c", 'echo said "$@"; exit 1', "sh", *words)

    assert result["output_tail"][-1].startswith("said"), result
    assert "hidden" not in result.text + json.dumps(result.report)
