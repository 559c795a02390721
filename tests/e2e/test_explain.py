"""`explain` on real processes. Scripts use NumPy alone where they can, which starts quickly."""

import json
import re
import textwrap

import pytest
from support import TWO_THREADS, needs_two_cores, quick_script, slow_but

DECOYS = 'print(time.time(), os.getpid(), random.Random().random(), *{"a", "b", "c"})\n'
TAIL = 'if len(w): save("w.npy", w)\n'

# In each, "# <-" marks the line where the variation enters.
FAULTS = {
    "unseeded-rng": """
        name = random.choice("abcdefgh")
        w = [random.random()]  # <-
        random.seed(0)
    """,
    "os-entropy": """
        import numpy as np
        shown = np.random.default_rng().random()
        rng = np.random.default_rng()  # <-
        w = rng.random(3)
    """,
    "hash-seed in a set of dataclasses": """
        import dataclasses
        @dataclasses.dataclass(frozen=True)
        class Token:
            text: str
        w = [ord(token.text) for token in {Token(letter) for letter in "abcdefghijkl"}]  # <-
    """,
    "os-entropy from secrets": """
        w = [random.Random(secrets.randbits(32)).random()]  # <-
    """,
    "clock": """
        started = time.perf_counter()
        seed = datetime.datetime.now().microsecond  # <-
        w = [random.Random(seed).random()]
    """,
    "clock after a time limit that is never reached": """
        started, w = time.time(), [0]
        if time.time() - started < 3600:
            w = np.random.default_rng(time.time_ns()).random(3)  # <-
        print(time.time() - started)
    """,
    "hash-seed in a call that changes its argument": """
        def fill(box):
            for name in {"a", "b", "c", "d", "e", "f", "g", "h"}:  # <-
                box["codes"].append(ord(name))
            box["codes"].extend(range(3))
        def prepare(state):
            fill(state["box"])
        state = {"box": {"codes": []}}
        prepare(state)
        w = state["box"]["codes"]
    """,
    "pid in a spawned worker": """
        def load(index):
            return np.random.default_rng(os.getpid()).random()  # <-
        if __name__ != "__main__":
            w = []
        else:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                w = pool.map(load, range(2))
    """,
    "pid in a pool, which is no race": """
        def load(index):
            time.sleep(0.002)
            return random.Random(os.getpid() + index).random()  # <-
        with multiprocessing.get_context("fork").Pool(3) as pool:
            w = pool.map(load, range(12), chunksize=1)
    """,
    "hash-seed": """
        unused = list({"x", "y", "z", "q"})
        words = {str(number) for number in range(20)}
        order = [int(word) for word in words]  # <-
        w = [2 * number for number in order]
    """,
    "address-order": """
        class Layer:
            def __init__(self, size):
                self.size = size
        layers = [Layer(size) for size in range(300)]
        order = list(set(layers))  # <-
        w = [layer.size for layer in order]
    """,
    "race": """
        def load(index):
            time.sleep(secrets.randbelow(20) / 1000)
            return index
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            futures = [pool.submit(load, index) for index in range(8)]
            w = [future.result() for future in concurrent.futures.as_completed(futures)]  # <-
    """,
    "race for the first result": """
        def load(index):
            time.sleep(secrets.randbelow(20) / 1000)
            return index
        w = []
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            left = {pool.submit(load, index) for index in range(8)}
            while left:
                done, left = concurrent.futures.wait(left, return_when="FIRST_COMPLETED")  # <-
                w += sorted(future.result() for future in done)
    """,
    "uninitialised-memory": """
        import numpy as np
        print(np.empty(2))
        np.frombuffer(secrets.token_bytes(64), dtype=np.uint8).astype(float)
        w = np.empty(64)  # <-
    """,
    "leftover-file that a C library writes": """
        import sqlite3
        with sqlite3.connect("runs.db") as database:  # <-
            database.execute("create table if not exists runs (n)")
            database.execute("insert into runs values (1)")
            w = database.execute("select count(*) from runs").fetchone()
    """,
    "leftover-file": """
        if os.path.exists("cache.txt"):  # <-
            w = [1]
        else:
            open("cache.txt", "w").write("first")
            w = [2]
    """,
}


ONE_OF_EACH_KIND = [name for name in FAULTS if " " not in name or name.startswith("pid in a pool")]


def write_script(work, body):
    text = quick_script(DECOYS + textwrap.dedent(body).lstrip("\n") + TAIL)
    work.write("train.py", text)
    return [number for number, line in enumerate(text.splitlines(), 1) if line.endswith("# <-")]


def explain(work, *options):
    return work.report("explain", *options, "--", "python", "train.py")


def proved(result):
    return sorted((c["id"], c["line"]) for c in result["causes"] if c["status"] == "proved")


@pytest.mark.parametrize("name", slow_but(ONE_OF_EACH_KIND, FAULTS))
def test_cause_and_line(work, name):
    (line,) = write_script(work, FAULTS[name])

    result = explain(work)

    assert (result.status, proved(result)) == (1, [(name.split()[0], line)]), result
    (cause,) = result["causes"]
    assert re.search(r": 0 of .* without that: |that run in (\d+) of \1 tries", cause["evidence"])
    assert cause["fix"]


DURATIONS = {
    "a schedule": """
        start = time.time()
        w = [time.time() - start for _ in range(9)]  # <-
        shown = time.perf_counter()
        print(time.perf_counter() - shown)
    """,
    "a limit, read through one line": """
        def now():
            return time.monotonic()  # <-
        end, w = now() + 0.05, [0]
        while now() < end:
            w[0] += 1
    """,
}


@pytest.mark.parametrize("name", slow_but(["a limit, read through one line"], DURATIONS))
def test_a_duration_gets_its_line_and_is_not_taken_for_a_seed(work, name):
    (line,) = write_script(work, DURATIONS[name])

    result = explain(work)

    assert proved(result) == [("clock", line)], result
    assert "count steps" in result["causes"][0]["fix"]


def test_every_cause_is_found(work):
    body = """
        a = random.random()  # <-
        b = time.time()  # <-
        w = [a, b]
    """
    first, second = write_script(work, body)

    result = explain(work)

    assert proved(result) == [("clock", second), ("unseeded-rng", first)]
    assert any(cause["fix"].startswith("seed = 0") for cause in result["causes"])


@needs_two_cores
@pytest.mark.slow
def test_a_varying_op_is_traced_to_its_forward_line(work):
    work.write(
        "train.py",
        """
        import torch
        torch.manual_seed(0)
        nodes = torch.randn(300, 32, requires_grad=True)
        sources, weights = torch.randint(0, 300, (20000,)), torch.randn(20000, 32)
        for _ in range(10):
            messages = nodes[sources]
            (messages * weights).sum().backward()
            nodes.data -= 0.01 * nodes.grad
        """,
    )

    result = work.report(
        "check", "--profile", "none", "--runs", "12", "--", "python", "train.py", env=TWO_THREADS
    )

    cause = result["causes"][0]
    assert (cause["id"], cause["op"], cause["line"]) == ("parallel-kernel", "aten::index_put", 6)
    assert "traindiff explain -- python train.py" in result.stdout


def test_agreement_comes_with_its_counts_and_limits(work):
    write_script(work, "w = [1]\n")

    result = explain(work)

    assert (result.status, result["runs"], result["causes"]) == (0, 10, [])
    assert result["headline"].startswith("10 runs agree") and "28%" in result["headline"]


def test_a_seed_from_the_date_is_found_though_reruns_agree(work):
    body = """
        stamp = time.strftime("%Y")
        w = [random.Random(datetime.date.today().year).random()]  # <-
    """
    (line,) = write_script(work, body)

    result = explain(work, "--runs", "2")

    assert result.status == 1 and "a different date" in result["headline"], result
    (cause,) = result["causes"]
    assert (cause["id"], cause["status"], cause["line"]) == ("clock", "proved", line)


def test_a_result_that_follows_the_speed_of_the_clock_is_not_identical(work):
    body = """
        start = time.time()
        os.system("sleep 0.05")
        w = [time.time() - start > 0.02]
    """
    write_script(work, body)

    result = explain(work, "--runs", "2")

    assert (result["verdict"], proved(result)) == ("inconclusive", []), result
    assert "speed" in result["error"]


def test_a_date_trial_that_the_budget_cuts_short_is_not_identical(work):
    body = """
        os.system("case $TRAINDIFF_RECORDING in */run-004) sleep 300; esac")
        w = [datetime.date.today().year]
    """
    write_script(work, body)

    result = explain(work, "--runs", "2", "--budget", "8")

    assert (result["verdict"], result["launches"]) == ("inconclusive", 4), result
    assert "a different date" in result["headline"] and "--budget" in result["error"]


def test_a_date_in_the_name_of_the_output_is_no_cause(work):
    work.write("train.py", "import numpy, time; numpy.save(time.strftime('%Y.npy'), [1.0])")

    result = explain(work, "--runs", "2")

    assert (result.status, result["causes"]) == (0, []), result


def test_a_clock_in_whole_seconds_is_not_missed(work):
    write_script(work, "w = [int(time.time())]\n")

    assert work.report("check", "--", "python", "train.py")["verdict"] == "different"


def test_where_nothing_helps_the_origin_is_given_and_nothing_is_proved(work):
    body = """
        raw = open("/dev/urandom", "rb").read(32)  # <-
        w = list(raw)
    """
    (line,) = write_script(work, body)

    result = explain(work)

    assert (result["verdict"], proved(result)) == ("different", [])
    assert (result["causes"][0]["status"], result["causes"][0]["line"]) == ("likely", line)


def test_secrets_and_temporary_names_keep_real_entropy(work):
    script = (
        "import numpy, os, secrets, tempfile;"
        "print(numpy.random.default_rng().random(), secrets.token_hex(4), secrets.randbits(60),"
        "os.urandom(16).hex(), tempfile.mktemp())"
    )
    command = (
        "run",
        "--profile",
        "none",
        "--",
        "env",
        "TRAINDIFF_INTERVENTIONS=entropy",
        "python",
        "draw.py",
    )
    work.write("draw.py", script)

    first, second = (work.run(*command).stdout.split() for _ in range(2))

    assert [a == b for a, b in zip(first, second)] == [True, False, False, False, False]


@pytest.mark.slow
def test_the_budget_bounds_the_time_and_keeps_what_is_known(work):
    body = """
        if os.environ["TRAINDIFF_RECORDING"].endswith("run-003"):
            time.sleep(300)
        w = [random.random()]
    """
    write_script(work, body)

    result = explain(work, "--budget", "8")

    assert (result["verdict"], proved(result)) == ("different", [])
    assert result["causes"][0]["id"] == "unseeded-rng" and "--budget" in result["warnings"][-1]


@pytest.mark.slow
def test_runs_stop_once_they_have_differed(work):
    result = work.report("explain", "--out", "runs", "--", "wrapped_training", "slowly")

    manifests = [
        json.loads(path.read_text()) for path in sorted(work.folder.glob("runs/*/manifest.json"))
    ]
    assert result["verdict"] == "different"
    assert [manifest["outcome"]["stopped"] for manifest in manifests[:4]] == [
        False,
        False,
        False,
        True,
    ]


LONG_TRAINING = """
    import random, secrets, time, torch
    weight = torch.ones(1, requires_grad=True)
    for step in range(1, 41):
        time.sleep(0.03)
        scale = {} if step == 3 else {} if step == 35 else 1
        (weight * scale).sum().backward()
        weight.data -= weight.grad / 10
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("early", "late", "cause_ids"),
    [
        ("random.random()", "1", ["unseeded-rng"]),
        ("random.random()", "time.time() % 1", ["clock", "unseeded-rng"]),
        ("sum(open('/dev/urandom', 'rb').read(8))", "1", ["os-entropy"]),
    ],
)
def test_a_proof_stops_at_its_step_and_a_later_cause_is_not_missed(work, early, late, cause_ids):
    work.write("train.py", LONG_TRAINING.format(early, late))

    result = explain(work, "--out", "runs")

    manifests = [json.loads(it.read_text()) for it in work.folder.glob("runs/*/manifest.json")]
    assert [cause_id for cause_id, _ in proved(result)] == cause_ids, result
    assert sum(manifest["outcome"]["stopped"] for manifest in manifests) >= 5
