"""`explain` where the fault lies in native code, in a library, or between processes."""

import json

import pytest
from conftest import AGENT
from extra_environments import libraries_python
from support import line_of, quick_script

CHANCE = AGENT.parent / "libtraindiff_preload_chance.so"
LIBRARY = """
    import queue, random, secrets, threading, time
    class World:
        def __init__(self, size, seed=None, rng=None):
            self.seed = seed
        def reset(self):
            return random.Random(self.seed).random()
    def shuffled(items, seed=None):
        return random.Random().sample(items, len(items))
    def gather(count):
        jobs, done = queue.Queue(), []
        def work():
            while (job := jobs.get()) is not None:
                time.sleep(secrets.randbelow(5) / 1000)
                done.append(job)
        workers = [threading.Thread(target=work) for _ in range(3)]
        for worker in workers:
            worker.start()
        for job in [*range(count), None, None, None]:
            jobs.put(job)
        for worker in workers:
            worker.join()
        return done
"""
WITH_LIBRARY = "sys.path.append('site-packages'); import worlds\n"


def explain(work, body, *options):
    script = work.write("train.py", quick_script(body))
    result = work.report("explain", *options, "--", "python", "train.py")
    causes = [cause for cause in result["causes"] if cause["status"] == "proved"]
    assert len(causes) == 1 and causes[0]["line"] == line_of(script, "<-"), result
    return causes[0], result


@pytest.mark.parametrize(
    ("command", "repeats"),
    [
        ("native_chance random_device", True),
        ("native_chance getrandom", True),
        ("native_chance syscall", True),
        ("native_chance clock", True),
        ("native_chance pid", True),
        ("od -An -N4 -tu4 /dev/urandom", True),
        ("native_client random_device", True),
        ("native_client getrandom", False),  # It holds a TLS stack.
        ("od -An -N32 /dev/urandom", False),
        ("mktemp -u", False),
        ("python -c 'import secrets; print(secrets.token_hex(4))'", False),
        ("python -c 'import ssl; print(ssl.RAND_bytes(8))'", False),
    ],
)
def test_seeds_are_answered_and_keys_are_not(work, command, repeats):
    requests = "native=entropy,0 native=clock,1700000000 native=pid,0"
    environment = {"LD_PRELOAD": str(CHANCE), "TRAINDIFF_INTERVENTIONS": requests}

    first, second = (work.execute("sh", "-c", f"exec {command}", env=environment) for _ in range(2))

    assert first.stdout and (first.stdout == second.stdout) == repeats, first.stderr


@pytest.mark.parametrize(
    ("way", "cause_id"),
    [
        ("random_device", "os-entropy"),
        *(pytest.param(it, it, marks=pytest.mark.slow) for it in ("clock", "pid")),
    ],
)
def test_a_program_that_seeds_itself(work, way, cause_id):
    body = f"""
        print(os.popen("native_chance {way}").read())
        drawn = os.popen("native_chance {way}").read()  # <-
        save("w.npy", [int(drawn)])
    """
    cause, _ = explain(work, body)

    assert (cause["id"], cause["library"]) == (cause_id, "native_chance")


def test_a_librarys_frame_and_the_argument_that_was_tried(work):
    work.write("site-packages/worlds.py", LIBRARY)
    body = WITH_LIBRARY + "world = worlds.World(3)\nsave('w.npy', [world.reset()])  # <-"

    cause, _ = explain(work, body)

    assert (cause["library"], cause["fix"]) == ("worlds.py:6 in reset", "World(..., seed=0)")


def test_an_argument_that_does_not_help_is_not_offered(work):
    work.write("site-packages/worlds.py", LIBRARY)

    cause, _ = explain(work, WITH_LIBRARY + "save('w.npy', worlds.shuffled(range(20)))  # <-")

    assert "seed=0" not in cause["fix"] and "worlds" in cause["fix"]


RACES = {
    "processes": """
        def train(shared, factor):
            for _ in range(20):
                time.sleep(secrets.randbelow(3) / 1000)
                shared[0] = (shared[0] * factor + 1) % 1009
        shared = multiprocessing.RawArray("d", 1)
        workers = [multiprocessing.Process(target=train, args=(shared, it)) for it in (3, 5)]
        for worker in workers:
            worker.start()  # <-
        for worker in workers:
            worker.join()
        save("w.npy", list(shared))
    """,
    "a library's threads": WITH_LIBRARY + "save('w.npy', worlds.gather(12))  # <-",
    "tasks": """
        import asyncio
        rng = random.Random(0)
        async def answer():
            await asyncio.to_thread(time.sleep, secrets.randbelow(9) / 1000)  # <-
            return rng.random()
        async def main():
            return await asyncio.gather(*(answer() for _ in range(6)))
        save("w.npy", asyncio.run(main()))
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RACES)
def test_races(work, name):
    work.write("site-packages/worlds.py", LIBRARY)

    assert explain(work, RACES[name])[0]["id"] == "race"


@pytest.mark.slow
def test_a_rare_race_is_provoked(work):
    body = """
        order = []
        def note(index):
            time.sleep(0.004 * index)
            order.append(index)
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            list(pool.map(note, range(6)))
        save("w.npy", order)
    """
    work.write("train.py", quick_script(body))

    result = work.report("explain", "--runs", "16", "--", "python", "train.py")

    assert [(it["id"], it["status"]) for it in result["causes"]] == [("race", "proved")], result


def test_a_proof_by_replay_is_short_and_shorter_after_a_check(work):
    body = "print(time.time())\nsave('w.npy', [random.Random().random()])  # <-"
    _, alone = explain(work, body, "--out", work.root / "elsewhere")
    work.run("check", "--", "python", "train.py")

    _, after_check = explain(work, body)

    # A die that shows one face throughout proves nothing yet, which costs a launch now and then.
    assert 9 <= alone["launches"] <= 12 and 7 <= after_check["launches"] <= 10
    assert any("2 runs from the last `traindiff check`" in note for note in after_check["notes"])
    assert "likely: a generator is seeded with OS randomness" in alone.stderr.splitlines()[2]


@pytest.mark.parametrize(("seed", "is_blamed"), [("30", False), ("None", True)])
def test_a_generator_is_blamed_only_without_a_seed(work, seed, is_blamed):
    body = f"""
        seed = {seed}
        rng = np.random.RandomState(seed)  # a new one each time
        save("w.npy", [rng.rand() + float(open("/proc/uptime").read().split()[0]) % 100])
    """
    work.write("train.py", quick_script(body))

    result = work.report("check", "--", "python", "train.py")

    assert [cause["id"] for cause in result["causes"]] == ["os-entropy"] * is_blamed, result


def test_a_set_is_suspected_in_a_script_without_steps(work):
    work.write("train.py", quick_script('save("w.npy", [int(it) for it in set("0123456789")])'))

    result = work.report("check", "--profile", "none", "--", "python", "train.py")

    assert [(it["id"], it["file"]) for it in result["causes"]] == [("hash-seed", "train.py")]


@pytest.mark.parametrize(
    ("values", "is_rounding"),
    [
        ("1e6 + draws", False),
        ("(1e9 + 1000 * draws).astype(int)", False),
        ("1 + draws / 1e13", True),
        ("(1e6 + draws).astype('float32')", True),
        ("(1e6 + draws).astype('float32').astype(float)", True),
    ],
)
def test_rounding_is_judged_by_the_precision_of_the_values(work, values, is_rounding):
    body = f"draws = np.random.RandomState().rand(64)\nnp.save('w.npy', {values})"
    work.write("train.py", quick_script(body))

    result = work.report("check", "--", "python", "train.py")

    assert result["causes"][0]["id"] == ("parallel-kernel" if is_rounding else "os-entropy"), result


@pytest.mark.slow
def test_the_line_is_the_one_that_made_an_opaque_object(work):
    work.write(
        "site-packages/indexes.py",
        """
        class Index:
            def add(self):
                self._graph = open("/dev/urandom", "rb").read(32)
            def search(self):
                return list(self._graph)
        """,
    )
    body = "sys.path.append('site-packages'); import indexes\nindex = indexes.Index()\n"
    script = work.write(
        "train.py", quick_script(body + "index.add()  # <-\nw = index.search()\nsave('w.npy', w)")
    )

    result = work.report("explain", "--", "python", "train.py")

    assert result["causes"][0]["line"] == line_of(script, "<-"), result


@pytest.mark.slow
def test_a_notebook_has_its_cell_and_line(work):
    sources = [
        "# Title",
        "import numpy as np",
        "size = 3\nrng = np.random.default_rng()",
        "np.save('w.npy', rng.random(size))",
    ]
    cells = [
        {
            "cell_type": "code",
            "source": text,
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
        for text in sources
    ]
    cells[0] = {"cell_type": "markdown", "source": sources[0], "metadata": {}}
    kernel = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python"}}
    notebook = {"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 4}
    work.write("train.ipynb", json.dumps(notebook))
    command = (libraries_python(), "-m", "papermill", "train.ipynb", "/dev/null")

    result = work.report("explain", "--", *command)

    (cause,) = result["causes"]
    place = (cause["status"], cause["file"], cause["cell"], cause["line"], cause["source"])
    assert place == ("proved", "train.ipynb", 3, 2, "rng = np.random.default_rng()"), result


def test_addresses_and_times_in_a_saved_description_do_not_count(work):
    body = """
        import base64
        episodes = [{"reward": float(sys.argv[1]), "saved_at": time.time()}]
        text = base64.b64encode(pickle.dumps(episodes)).decode()
        json.dump({"policy": repr(object()), "episodes": text}, open("data.json", "w"))
    """
    work.write("train.py", quick_script(body))

    for reward, verdict in ((1, "identical"), (2, "different")):
        result = work.report("compare", "--exact", "python train.py 1", f"python train.py {reward}")
        assert result["verdict"] == verdict, result
