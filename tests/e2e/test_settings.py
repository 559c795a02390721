"""`bisect` and `sweep`."""

import pytest
from support import copy_case, quick_script

DECOYS = [f"{'AMZ'[number % 3]}_DECOY_{number}" for number in range(200)]


def saving(values):
    return quick_script(f"get = os.environ.get\nsave('w.npy', [{values}])\n")


def bisect(work, good, bad, *options):
    for name, variables in (("good.env", good), ("bad.env", bad)):
        work.write(name, "".join(f"{key}={value}\n" for key, value in variables.items()))
    sides = ("--good", "good.env", "--bad", "bad.env")
    return work.report("bisect", *sides, *options, "--", "python", "train.py")


def proved(result):
    return [cause["variables"] for cause in result["causes"] if cause["status"] == "proved"]


class TestBisect:
    def test_one_variable_among_200_decoys(self, work):
        work.write("train.py", saving("int(get('LAYERS', 1))"))

        result = bisect(work, dict.fromkeys(DECOYS, 0), {**dict.fromkeys(DECOYS, 1), "LAYERS": 2})

        assert (result.status, proved(result)) == (1, [["LAYERS"]])
        # The proof's coin makes it 17 as a rule, and over 30 once in 25,000 times.
        assert result["launches"] <= 30 and result["causes"][0]["fix"] == "unset LAYERS"

    @pytest.mark.slow
    @pytest.mark.parametrize("name", ["mixed_sums", "batch_budget"])
    def test_a_pair_and_a_crash(self, work, name):
        case = copy_case(work, name)

        result = bisect(work, case["good"], case["bad"])

        assert (result.status, proved(result)) == (1, [case["variables"]]), result
        assert case.get("flag", "together") in result["causes"][0]["summary"]

    def test_independent_variables_are_all_found(self, work):
        work.write("train.py", saving("int(get('A')), int(get('C'))"))

        assert proved(bisect(work, dict.fromkeys("ABC", 0), dict.fromkeys("ABC", 1))) == [
            ["A"],
            ["C"],
        ]

    @pytest.mark.parametrize(
        ("second", "causes"), [("1", [["RATE"]]), ("2", [["FILE", "FOLDER"], ["RATE"]])]
    )
    def test_a_mixture_that_cannot_run_is_no_cause(self, work, second, causes):
        work.write("old/a", "1")
        work.write("new/b", second)
        value = "int(open(get('FOLDER') + '/' + get('FILE')).read()), int(get('RATE'))"
        work.write("train.py", saving(value))

        good, bad = {"FOLDER": "old", "FILE": "a"}, {"FOLDER": "new", "FILE": "b"}
        result = bisect(work, good | {"RATE": 1}, bad | {"RATE": 2})

        assert [sorted(names) for names in proved(result)] == causes, result
        assert result["causes"][0]["fix"].count("export") == len(causes[0])

    def test_sides_that_differ_only_without_the_profile_are_not_identical(self, work):
        is_pinned = "get('CUBLAS_WORKSPACE_CONFIG')"
        work.write("train.py", saving(1) + f"get('B') and not {is_pinned} and os.remove('w.npy')")

        assert bisect(work, {"A": 0}, {"B": 1})["verdict"] == "different"

    def test_the_profile_does_not_put_back_a_dropped_variable(self, work):
        work.write("train.py", saving("len(os.environ['CUBLAS_WORKSPACE_CONFIG'])"))

        result = bisect(work, {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}, {"TZ": "UTC"})

        assert proved(result) == [["CUBLAS_WORKSPACE_CONFIG"]]
        assert "KeyError" in result["output_tail"][-1]

    def test_a_side_that_does_not_repeat_blames_no_variable(self, work):
        work.write("train.py", saving("os.getpid()"))

        result = bisect(work, {"A": 0}, {"A": 1})

        assert (result.status, result["causes"]) == (2, []) and "is not reproducible" in result[
            "error"
        ]

    def test_sides_that_cannot_be_compared_blame_no_variable(self, work):
        work.write("train.py", saving(1) + "open('m.html', 'w').write(get('COPY', '0'))")

        result = bisect(work, {"A": 0}, {"COPY": 1})

        assert (result["verdict"], result["causes"]) == ("inconclusive", [])

    def test_sides_that_agree(self, work):
        work.write("train.py", saving(1))

        assert bisect(work, {"A": 0}, {"A": 1})["verdict"] == "identical"

    def test_recordings_as_sides(self, work):
        work.write("train.py", saving("random.random()"))
        for seed in ("1", "2"):
            work.run("record", "--out", seed, "--seed", seed, "--", "true", env={"OTHER": seed})

        result = work.report("bisect", "--good", "1", "--bad", "2", "--", "python", "train.py")

        assert proved(result) == [["--seed"]]

    def test_real_dumps_as_sides_and_no_secret_in_the_report(self, work):
        work.write("train.py", saving("len(get('MY_TOKEN'))"))
        work.execute(
            "bash",
            "-c",
            "MY_TOKEN='a \"hidden' env > good; export MY_TOKEN=hidden; export -p > bad",
        )

        result = work.report("bisect", "--good", "good", "--bad", "bad", "--", "python", "train.py")

        assert proved(result) == [["MY_TOKEN"]] and "hidden" not in str(result.report) + result.text


class TestSweep:
    def test_tabulates_what_the_result_depends_on(self, work):
        for name in "abc":
            work.write(f"data/{name}", "")
        values = "hash('a') % 1000, get('OMP_NUM_THREADS') == '3', *map(ord, os.listdir('data'))"
        work.write("train.py", saving(values))

        result = work.report("sweep", "--", "python", "train.py")

        found = {(c["id"], *c["variables"]) for c in result["causes"] if c["status"] == "proved"}
        assert found == {
            ("hash-seed", "PYTHONHASHSEED"),
            ("environment", "OMP_NUM_THREADS"),
            ("directory-order",),
        }
        rows = {row["change"]: row for row in result["experiments"]}
        assert (rows["OMP_NUM_THREADS=3"]["outcome"], rows["OMP_NUM_THREADS=3"]["max_abs"]) == (
            "differs",
            1,
        )
        assert rows["MALLOC_PERTURB_=165"]["outcome"] == "same"
        assert result.status == 1 and "OMP_NUM_THREADS=1" in result.stdout

    def test_a_result_that_depends_on_nothing(self, work):
        assert work.report("sweep", "--", "native_training", "3").status == 0

    def test_a_command_that_does_not_repeat(self, work):
        assert work.report("sweep", "--", "wrapped_training", "always")["verdict"] == "inconclusive"

    @pytest.mark.parametrize("odd", ["*003", "*"])
    def test_a_result_that_flips_by_chance_proves_nothing(self, work, odd):
        script = f"""
            case $TRAINDIFF_RECORDING in
                *001 | *002) echo 0 ;; {odd}) echo 1 ;; *) echo 0 ;;
            esac > result
            native_training 2
        """
        work.write("train.sh", script)

        result = work.report("sweep", "--artifacts", "result", "--", "sh", "train.sh")

        assert (result["verdict"], proved(result)) == ("inconclusive", []), result
        assert "--artifacts result" in result.stdout

    def test_a_run_that_is_too_slow_blames_no_setting(self, work):
        command = 'test "$OMP_NUM_THREADS" != 1 || sleep 300; native_training 2'

        result = work.report("sweep", "--timeout", "3", "--", "sh", "-c", command)

        assert (result["verdict"], result["causes"]) == ("inconclusive", []), result
        assert "OMP_NUM_THREADS=1" in result["skipped"][-1]
