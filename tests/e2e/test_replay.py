"""`replay` gives a run what chance gave a recorded one."""

import shutil

import pytest
from conftest import STORED
from support import quick_script, slow_but, tree_of

EVERY_SOURCE = """
    def draw(index):
        time.sleep(secrets.randbelow(10) / 1000)
        return random.Random().random() + os.getpid() + index
    os.mkdir(folder := f"parts-{time.time_ns()}")
    for index in range(12):
        open(f"{folder}/{index:02}-{secrets.token_hex(4)}", "w").close()
    w = [int(name[:2]) for name in os.listdir(folder)]
    for entry in os.scandir(folder):
        w.append(int(entry.name[:2]))
        os.remove(entry)
    w += [random.random(), time.perf_counter(), datetime.datetime.now().microsecond, os.getpid()]
    w += [int(word) for word in {str(number) for number in range(20)}]
    w += [random.Random(secrets.randbits(32) + 1).random(), int(uuid.uuid4().hex[:8], 16)]
    w += [random.Random(int.from_bytes(os.urandom(16), "little") % 2**32).random()]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        tasks = [pool.submit(draw, index) for index in range(8)]
        w += [task.result() for task in concurrent.futures.as_completed(tasks)]
    with multiprocessing.get_context("fork").Pool(3) as pool:
        w += list(pool.imap_unordered(draw, range(8)))
    save("w.npy", w)
"""
IN_WORKERS = """
    def draw(index):
        time.sleep(secrets.randbelow(10) / 1000)
        return np.random.random() + random.random()
    if __name__ == "__main__":
        context = multiprocessing.get_context("{}")
        with concurrent.futures.ProcessPoolExecutor(2, context) as pool:
            save("w.npy", list(pool.map(draw, range(6))))
"""


def record(work, body, *options, profile="none"):
    work.write("train.py", quick_script(body))
    words = ("--profile", profile, "--out", work.root / "run", *options)
    return work.run("record", *words, "--", "python", "train.py")


def replay(work, *words):
    return work.report("replay", work.root / "run", *words)


def test_every_source_comes_back_and_the_files_end_as_they_began(work):
    assert record(work, EVERY_SOURCE).status == 0
    before = tree_of(work.folder)

    result = replay(work)

    assert (result["verdict"], result["launches"]) == ("identical", 1), result
    assert tree_of(work.folder) == before
    assert all(word in result["headline"] for word in ("clock", "hash", "listings", "results"))


@pytest.mark.parametrize("start", slow_but(["spawn"], ["spawn", "forkserver", "fork"]))
def test_a_task_gets_its_draws_whichever_worker_takes_it(work, start):
    record(work, IN_WORKERS.format(start))

    assert replay(work)["verdict"] == "identical"


def test_a_task_gets_its_draws_whichever_task_imported_the_generator(work):
    body = """
        def draw(_):
            return np.random.random()
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=len(sys.argv)) as it:
                save("w.npy", it.map(draw, range(2), chunksize=1))
    """
    record(work, body)

    assert replay(work, "--", "python", "train.py", "both")["verdict"] == "identical"


def test_an_edited_copy_can_study_the_run_but_another_seed_is_not_overruled(work):
    body = """
        own = random.Random(int(sys.argv[1]) if sys.argv[1:] else 1)
        save("w.npy", [random.random(), own.random(), time.time()])
    """
    record(work, body)
    work.write("study.py", "import time\nprint(time.time())\n" + quick_script(body))

    assert replay(work, "--", "python", "study.py")["verdict"] == "identical"
    assert replay(work, "--", "python", "train.py", "2")["verdict"] == "different"


def test_it_runs_where_and_as_the_recorded_run_did(work):
    body = 'save("w.npy", [random.random(), time.time(), int(os.environ["SIZE"])])'
    record(work, body, "--set", "SIZE=3", "--seed", "5", profile="standard")
    work.folder = work.root

    assert work.report("replay", "run")["verdict"] == "identical"


@pytest.mark.parametrize("options", [(), ("--keep",)])
def test_files_that_the_run_made_are_hidden_and_never_lost(work, options):
    body = """
        is_first = not os.path.exists("cache/split.txt")
        if is_first:
            os.makedirs("cache", exist_ok=True)
            open("cache/split.txt", "w").write("1")
        save("w.npy", [is_first])
    """
    record(work, body)
    work.write("cache/mine.txt", "later work")
    work.write("cache/split.txt", "edited")
    before = tree_of(work.folder / "cache")

    result = replay(work, *options)

    assert result["verdict"] == ("different" if options else "identical"), result
    assert tree_of(work.folder / "cache") == before


@pytest.mark.slow
def test_a_run_that_diverged_to_nan_comes_back(work):
    work.write(
        "train.py",
        """
        import torch
        weight = torch.randn(3, requires_grad=True)
        optimizer = torch.optim.SGD([weight], 1e6)
        for _ in range(8):
            optimizer.zero_grad()
            (weight**4).sum().backward()
            optimizer.step()
        """,
    )
    work.run("record", "--profile", "none", "--out", work.root / "run", "--", "python", "train.py")

    result = replay(work)

    assert (result["verdict"], result["steps"]) == ("identical", 8), result
    assert any("NaN" in note for note in result["notes"])


def test_a_run_that_failed_fails_alike_and_has_no_verdict(work):
    record(work, "sys.exit(3 + random.randrange(100))")

    result = replay(work)

    assert result["verdict"] == "inconclusive" and "like it" in result["headline"], result


def test_what_cannot_be_given_back_has_its_step(work):
    work.run(
        "record",
        "--profile",
        "none",
        "--out",
        work.root / "run",
        "--",
        "wrapped_training",
        "slowly",
    )

    result = replay(work)

    assert result["verdict"] == "different" and "at step" in result["headline"], result
    assert any("no seeds" in note for note in result["notes"])


def test_no_secret_is_on_the_tapes(work):
    body = """
        keys = [secrets.randbits(62), secrets.randbelow(10**18)]
        keys += [int.from_bytes(os.urandom(32), "big"), int(secrets.token_hex(8), 16)]
        keys += [uuid.uuid4().int % 2**62]
        random.seed(keys[2] % 2**32)
        print(*keys, file=open("../keys", "w"))
        save("w.npy", [random.random()])
    """
    record(work, body, "--ignore", "**/keys")

    tapes = b"".join(path.read_bytes() for path in (work.root / "run" / "tapes").iterdir())
    stored = [
        int(row.split()[3])
        for row in tapes.replace(b"\0", b"").splitlines()
        if row.split()[3].isdigit()
    ]
    keys = list(map(int, (work.root / "keys").read_text().split()))
    assert keys[2] % 2**32 in stored
    assert not {key % 2**62 for key in keys} & {number % 2**62 for number in stored}


def test_the_old_pid_reaches_no_other_process(work):
    body = """
        os.kill(os.getpid(), 0)
        assert open(f"/proc/{os.getpid()}/stat").read()
        save("w.npy", [os.getpid()])
    """
    record(work, body)
    assert replay(work)["verdict"] == "identical"

    (tape,) = (work.root / "run" / "tapes").iterdir()
    pid = tape.name.partition("-")[2]
    tape.write_bytes(tape.read_bytes().replace(f" {pid}\n".encode(), b" 1\n"))
    result = replay(work)

    assert result["verdict"] == "different"
    assert any("process id that is in use" in note for note in result["notes"]), result


def test_watching_leaves_the_functions_usable(work):
    body = """
        class Timer:
            clock = time.monotonic
        for each in (time.time, datetime.datetime.now, os.getpid, os.listdir, uuid.uuid4):
            assert pickle.loads(pickle.dumps(each))()  is not None
        assert abs(Timer().clock() - time.monotonic_ns() / 1e9) < 1
        assert type(os.scandir(".")).__name__ == "ScandirIterator"
        assert datetime.datetime.now(datetime.timezone.utc).tzinfo and datetime.date.today()
        save("w.npy", [1])
    """
    assert record(work, body).status == 0


def test_bad_input(work):
    record(work, "save('w.npy', [time.time()])")
    work.write("run.sh", "")
    work.run(
        "record", "--out", work.root / "secret", "--", "sh", "run.sh", "--password", "hunter22"
    )
    damaged = shutil.copytree(work.root / "run", work.root / "damaged")
    tape = next((damaged / "tapes").iterdir())
    tape.write_bytes(b"not a row\n" + tape.read_bytes())

    for folder, words in (
        ("work", "not a recording"),
        ("secret", "after --"),
        ("damaged", "damaged"),
    ):
        result = work.report("replay", work.root / folder)
        assert result.status == 2 and words in result["error"], result


def test_a_recording_of_the_first_release_says_what_it_lacks(work):
    work.write("train.py", quick_script("save('w.npy', [1])"))

    result = work.report("replay", STORED / "recordings" / "version-1", "--", "python", "train.py")

    assert result.status != 0 and any("older traindiff" in note for note in result["notes"]), result


def test_the_hash_seed_is_blamed_only_where_it_was_not_given_back(work):
    body = """
        words = list({str(number) for number in range(50)})
        save("w.npy", [int(word) for word in words] + [len(sys.argv)])
    """
    record(work, body)

    def blames_hashes(*command):
        result = replay(work, "--", *command)
        assert result["verdict"] == "different", result
        is_blamed = "hash-seed" in [cause["id"] for cause in result["causes"]]
        assert ("could not be replayed: the hash seed" in result["notes"]) == is_blamed, result
        return is_blamed

    assert not blames_hashes("python", "train.py", "changed")
    assert blames_hashes("env", "PYTHONHASHSEED=5", "python", "train.py")
