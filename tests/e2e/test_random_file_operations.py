"""Whatever a command does to files, and whenever it is killed, they end as they began."""

import contextlib
import itertools
import os
import random
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest
from conftest import SCRIPTS
from support import children_of, has_printed, start, tree_of, wait_until

PROGRAMS = {
    "python": ["python", SCRIPTS / "file_operations.py"],
    "shell": ["bash", SCRIPTS / "file_operations.sh"],
    "c": ["file_operations"],
    "static c": ["static_file_operations"],
}
OPERATIONS = [
    "write",
    "write",
    "append",
    "append",
    "patch",
    "map",
    "replace",
    "truncate",
    "remove",
    "remove",
    "remove-tree",
    "rename",
    "rename",
    "rename",
    "swap",
    "link",
    "symlink",
    "folder",
    "mode",
    "touch",
]
SEEDS = int(os.environ.get("FILE_OPERATION_SEEDS", 4))


@pytest.fixture
def elsewhere(work):
    """Outside the working folder, and on another file system than the cache, if there is one."""
    folder = tempfile.mkdtemp(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else work.root)
    yield Path(folder)
    shutil.rmtree(folder)


def populate(chance, roots):
    """Returns the paths that operations may name: some are there, and some are not."""
    paths = []
    for root in roots:
        for folder in (root, root / "d", root / "d" / "e", root / "f"):
            folder.mkdir(exist_ok=True)
            for name in "ab":
                (folder / name).write_bytes(chance.randbytes(chance.choice([0, 5, 70_000])))
            paths += [folder / name for name in "abn"]
        os.link(root / "a", root / "hard")
        os.symlink("d/b", root / "soft")
        os.symlink(root / "f" / "n", root / "dangling")
        paths += [root / name for name in ("d", "d/e", "f", "n/a", "hard", "soft", "dangling")]
    return paths


def plan_for(chance, paths, count):
    return [
        " ".join([chance.choice(OPERATIONS), *map(str, chance.sample(paths, 2))])
        for _ in range(count)
    ]


def prepare(work, elsewhere, language, seed, count=60):
    chance = random.Random(f"{language} {seed}")
    paths = populate(chance, [work.folder, elsewhere])
    paths = [
        path.relative_to(work.folder) if work.folder in path.parents else path for path in paths
    ]
    return chance, plan_for(chance, paths, count)


def command_for(work, language, plan):
    (work.root / "plan").write_text("\n".join(plan) + "\n")
    return [*PROGRAMS[language], work.root / "plan"]


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("language", PROGRAMS)
def test_runs_that_end_or_die_leave_no_trace(work, elsewhere, language, seed):
    chance, plan = prepare(work, elsewhere, language, seed)
    if seed % 2:
        plan.insert(chance.randrange(10, len(plan)), "die - -")
    before = tree_of(work.folder, elsewhere)
    result = work.run("check", "--", *command_for(work, language, plan))
    assert tree_of(work.folder, elsewhere) == before, result
    assert "another program" not in result.text
    # The plan does change something, and so does the test's own measure.
    work.execute(*command_for(work, language, plan))
    assert tree_of(work.folder, elsewhere) != before


@pytest.mark.parametrize("name", ["log", "new"])
@pytest.mark.parametrize("ending", ["os.remove(path)", "os.replace(path + '.other', path)"])
def test_a_file_that_comes_back_as_a_copy_is_still_known(work, elsewhere, name, ending):
    (elsewhere / "log").write_text("the user's rows\n")
    script = f"""
        import os, pathlib
        path = {str(elsewhere / name)!r}
        with open(path, "a") as log:
            print("a row", file=log, flush=True)
            os.utime(path, (1, 1))
            pathlib.Path(path).write_text("begun anew")
            pathlib.Path(path + ".other").write_text("other")
        {ending}
        """
    work.write("train.py", script)
    before = tree_of(elsewhere)
    result = work.run("check", "--", "python", "train.py")
    assert tree_of(elsewhere) == before, result
    assert "another program" not in result.text


@pytest.mark.parametrize(
    "making",
    [
        "os.close(libc.mkstemp(name))",
        "libc.mkdtemp(name)",
        "name_a_nameless_file()",
    ],
)
def test_a_kill_while_temporary_files_are_made_leaves_none(work, making):
    script = f"""
        import ctypes, os, threading, time
        libc = ctypes.CDLL(None)
        def name_a_nameless_file():
            file = os.open(".", os.O_TMPFILE | os.O_RDWR)
            os.link(f"/proc/self/fd/{{file}}", os.urandom(8).hex(), src_dir_fd=file)
            os.close(file)
        def make():
            while True:
                name = ctypes.create_string_buffer(b"made-XXXXXX")
                {making}
        for _ in range(8):
            threading.Thread(target=make).start()
        while len(os.listdir()) < 50:
            time.sleep(0.001)
        os.kill(os.getpid(), 9)
        """
    work.write("train.py", script)
    result = work.run("check", "--", "python", "train.py")
    assert os.listdir(work.folder) == ["train.py"], result


@pytest.mark.parametrize("name", ["log", "new"])
@pytest.mark.parametrize("call", ["write", "lseek"])  # just before the row is there, and just after
def test_a_kill_while_a_row_is_appended_leaves_none(work, name, call):
    work.write("log", "the user's rows\n")
    before = tree_of(work.folder)
    script = f"import os; log = os.open('{name}', os.O_WRONLY | os.O_CREAT | os.O_APPEND)\n"
    script += "for _ in range(3): os.write(log, b'a row')"
    kill = ["strace", "-P", work.folder / name, "-e", f"inject={call}:signal=KILL:when=2"]
    result = work.report("check", "--", *kill, "python", "-c", script)
    assert "killed by SIGKILL" in Path(result["logs"][0]).read_text()
    assert tree_of(work.folder) == before, result


@pytest.mark.parametrize("theirs", ["hi\n", "their\n", "a longer row of theirs\n"])
@pytest.mark.parametrize("call", ["write", "lseek"])
def test_such_a_kill_takes_no_row_of_another_program(work, call, theirs):
    log = work.write("log", "the user's rows\n")
    out, gate = work.root / "out", work.root / "gate"
    script = f"""
        import os, time
        log = os.open("log", os.O_WRONLY | os.O_APPEND)
        if os.fork() == 0:
            os.write(log, b"a row\\n")
        assert os.wait()[1] == 9
        print("killed", flush=True)
        while not os.path.exists("{gate}"):
            time.sleep(0.01)
        os._exit(1)
        """
    work.write("train.py", script)
    kill = ["strace", "-fo", os.devnull, "-P", log, "-e", f"inject={call}:signal=KILL"]
    launcher = start(work, "check", "--out", out, "--", *kill, "python", "train.py")
    wait_until(lambda: has_printed(out, "killed"))
    with log.open("a") as file:
        file.write(theirs)
    gate.touch()
    launcher.communicate(timeout=60)
    assert log.read_text() == "the user's rows\n" + theirs


def test_temporary_files_are_made_as_libc_makes_them(work):
    script = """
        import ctypes, fcntl, os, re
        libc = ctypes.CDLL(None, use_errno=True)
        for form in (b"aXXXXXX.pt", b"XXXXXX", b"XXXXX.pt", b"", b"missing/XXXXXX.pt"):
            for suffix in (-1, 0, 3, 99):
                name = ctypes.create_string_buffer(form)
                made = libc.mkostemps(name, suffix, os.O_APPEND | os.O_CLOEXEC | os.O_WRONLY)
                if made < 0:
                    print("error", ctypes.get_errno())
                    continue
                assert name.value != form
                assert re.fullmatch(form.replace(b"X", b"[0-9A-Za-z]"), name.value)
                print(os.stat(name.value).st_mode, os.get_inheritable(made))
                print(fcntl.fcntl(made, fcntl.F_GETFL))
        name = ctypes.create_string_buffer(b"XXXXXX")
        libc.mkdtemp(name)
        print(os.stat(name.value).st_mode)
        """
    work.write("train.py", script)
    plain = work.execute("python", "train.py")
    assert plain.returncode == 0, plain.stderr
    work.run("check", "--out", work.root / "out", "--", "python", "train.py")
    assert (work.root / "out" / "run-001" / "output.log").read_text() == plain.stdout


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("language", PROGRAMS)
def test_so_does_a_traindiff_that_is_killed(work, elsewhere, language, seed):
    chance, plan = prepare(work, elsewhere, language, seed, count=2000)
    plan.insert(20, "print begun -")
    before = tree_of(work.folder, elsewhere)
    out = work.root / "out"
    launcher = start(work, "check", "--out", out, "--", *command_for(work, language, plan))
    wait_until(lambda: has_printed(out, "begun"))
    time.sleep(chance.random() * 0.1)
    if seed % 4 == 3:  # As when a whole job is killed: the guardian goes too.
        guardian = children_of(launcher.pid)[0]
        with contextlib.suppress(ProcessLookupError):
            os.kill(guardian, signal.SIGKILL)
    launcher.send_signal(signal.SIGINT if seed % 4 == 0 else signal.SIGKILL)
    launcher.communicate(timeout=60)
    if seed % 4 == 3:
        work.run("check", "--", "true")
    assert tree_of(work.folder, elsewhere) == before


def kill_at_each_call(work, elsewhere, plan, calls):
    """The guardian carries on with the undo. Returns how many kills there were."""
    before = tree_of(work.folder, elsewhere)
    check = ["traindiff", "check", "--", *command_for(work, "c", plan)]
    kills = 0
    for call in calls:
        for count in itertools.count(1):
            kill = f"inject=?{call}:signal=KILL:when={count}"
            ended = work.execute("strace", "-o", os.devnull, "-e", kill, *check)
            assert tree_of(work.folder, elsewhere) == before, (call, count, ended.stderr)
            if ended.returncode != -signal.SIGKILL:
                break
            kills += 1
    return kills


@pytest.mark.parametrize("is_elsewhere", [False, True])
@pytest.mark.parametrize(
    "operations",
    [
        "remove d/e/a, remove d/e/b, remove d/e, remove soft",
        "write b, append f/a, remove f/a",
        "write n, swap n b, remove b",
        "write n, swap b n, remove b",
        "append n, write n, remove n",
    ],
)
def test_so_does_an_undo_that_is_killed_at_any_call(work, elsewhere, is_elsewhere, operations):
    root = elsewhere if is_elsewhere else work.folder
    populate(random.Random(1), [root])
    plan = [
        f"{operation} {root / names[0]} {root / names[-1]}"
        for operation, *names in map(str.split, operations.split(","))
    ]
    # One of these follows each change that the undo makes.
    calls = ["pwrite64", "pwritev", "utimensat", "chmod"]
    assert kill_at_each_call(work, elsewhere, [*plan, "die - -"], calls) >= len(plan)


@pytest.mark.parametrize("seed", range(SEEDS // 2))
@pytest.mark.parametrize("language", PROGRAMS)
def test_keep_leaves_what_one_plain_run_would(work, elsewhere, language, seed):
    def contents():
        # Temporary names are random, and so is a file's time.
        tree = tree_of(work.folder, elsewhere).items()
        return {
            p: entry[:2] for p, entry in tree if not Path(p).name.startswith(("tmp", "partial"))
        }

    _, plan = prepare(work, elsewhere, language, seed)
    work.execute(*command_for(work, language, plan))
    expected = contents()
    for folder in (work.folder, elsewhere):
        shutil.rmtree(folder)
        folder.mkdir()
    prepare(work, elsewhere, language, seed)
    result = work.run("check", "--keep", "--", *command_for(work, language, plan))
    assert contents() == expected, result
