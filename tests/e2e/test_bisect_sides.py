"""The ways to tell `bisect` which packages a side has, and where to get them."""

import functools
import http.server
import sys
import threading

import pytest
from made_packages import make_wheel
from support import slow_but, tree_of
from upgrades import Upgrades, blamed

FOUND = [{"b": "1.3"}]


@pytest.fixture
def upgrades(work):
    project = Upgrades(work)
    project.publish("a")
    project.publish("b", {3: "x + 1"})
    project.script("a", "b")
    return project


def uv(work, *words):
    process = work.execute("uv", "--quiet", "--offline", *words)
    assert process.returncode == 0, process.stderr


def locked_by_uv(upgrades, version):
    upgrades.work.write(
        "pyproject.toml",
        f"""
        [project]
        name = "mine"
        version = "0"
        requires-python = ">=3.9"
        dependencies = ["a=={version}", "b=={version}", "windows; sys_platform == 'win32'"]
        """,
    )
    make_wheel(upgrades.wheels, "windows", "1.0", preamble="not for this system")
    sources = ("--no-index", "--find-links", upgrades.wheels)
    uv(upgrades.work, "lock", "--python", sys.executable, *sources)
    return (upgrades.work.folder / "uv.lock").read_text()


def exported(form, upgrades, version):
    locked_by_uv(upgrades, version)
    return upgrades.work.execute("uv", "export", "--frozen", "--format", form).stdout


def locked_by_poetry(upgrades, version):
    package = '[[package]]\nname = "{}"\nversion = "{}"\noptional = false\ngroups = ["main"]\n'
    return (
        package.format("A", version)
        + 'description = """Zürich, Ωμέγα, Москва"""\n'
        + package.format("b", version)
        + package.format("windows", "1.0")
        + 'markers = "sys_platform == \\"win32\\""\n'
        + '[metadata]\nlock-version = "2.1"\ncontent-hash = "0"\n'
    )


def typed(upgrades, version):
    upgrades.work.write(f"more/{version}.txt", f"B[fast] == {version}\t# pinned\n")
    lines = [
        "\ufeff# mine",
        "-e .",
        f"-r more/{version}.txt",
        f"a>=1,<={version} \\",
        "  ; os_name == 'posix'",
    ]
    return "\r\n".join([*lines, "windows==1.0; python_version < '3'"])


LISTS = {
    "typed": typed,
    "uv": locked_by_uv,
    "poetry": locked_by_poetry,
    "pylock": functools.partial(exported, "pylock.toml"),
    "hashes": functools.partial(exported, "requirements.txt"),
}


@pytest.mark.parametrize("kind", slow_but(["typed", "uv", "poetry", "pylock"], LISTS))
def test_lists_of_packages(upgrades, work, kind):
    upgrades.activate(upgrades.environment("empty"))
    for side, version in (("old", "1.0"), ("new", "1.7")):
        work.write(side, LISTS[kind](upgrades, version))
    if kind in ("uv", "pylock"):  # They say where their wheels are.
        del work.environment["PIP_FIND_LINKS"]

    result = upgrades.bisect("old", "new")

    assert (blamed(result), result["skipped"]) == (FOUND, [])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a==1.0\nb=1.0\n", "list, line 2: 'b=1.0' is not a valid requirement"),
        ("a==1.0\n-r gone.txt\n", "gone.txt"),
        ("a==1.0; os_name\n", "is not a valid environment marker"),
        ("a==1.7\nb==1.7\n-e git+file:///gone@v1#egg=c\n", "c @ git+file:///gone@v1"),
        ("", "list is empty"),
        ("a==1.0\n=1.0\n", "list, line 2: '=1.0' is not a valid requirement"),
        ("a==1.0\ngit+file:///gone#egg=\n", "list, line 2"),
        ("a>9\n", "cannot find the packages of list"),
        ("a==1.7\nb==9\n", "b==9, which could not be installed"),
        ("[[package]]\nname = 'a\n", "list, line 2: not valid TOML"),
        ("[[package]]\nname = 'a'\n[[?]]\n", "list, line 3: not valid TOML"),
        ("[[package]]\nnäme = 'a'\n", "list, line 2: not valid TOML"),
        pytest.param("[[package]]\n" + "a." * 300_000 + "a = 1", "5,000 dots", id="deep"),
        ("version = 2\n[[package]]\nname = 'a'\n", "not a lock file of uv"),
        ("# platform\n# $ conda create --name <env>\nnumpy=1.26=py311\n", "conda"),
    ],
)
def test_a_list_that_cannot_be_used(upgrades, work, text, complaint):
    work.write("list", text)

    result = upgrades.bisect("list", upgrades.environment("new", "a==1.7", "b==1.7"))

    assert (result.status, result["causes"]) == (2, []) and complaint in result["error"], result


def test_a_list_of_names_alone_is_no_file_of_variables(upgrades, work):
    upgrades.activate(upgrades.environment("empty"))
    work.write("old", "a==1.7\nb==1.2\n")
    work.write("new", "a\nb\n")

    assert blamed(upgrades.bisect("old", "new")) == FOUND


def test_a_python_that_says_nothing(upgrades):
    old, new = upgrades.sides("a", "b")
    (old / "bin/python").unlink()
    (old / "bin/python").symlink_to("/bin/false")

    assert "does not run as a Python" in upgrades.bisect(old, new)["error"]


def test_lists_that_differ_in_a_folder_are_not_identical(upgrades, work):
    upgrades.activate(upgrades.environment("venv", "a==1.0", "b==1.0"))
    for side in ("old", "new"):
        work.write(side, f"a==1.0\nb @ file:///built/by/conda\n-e ./{side}-library")

    result = upgrades.bisect("old", "new")

    assert result["verdict"] == "inconclusive" and "./new-library" in result["error"]
    assert len(result["skipped"]) == 2


def test_a_failed_baseline_prints_the_command_that_finds_the_cause(upgrades, work):
    upgrades.publish("c")
    upgrades.publish("unused")
    upgrades.script("a", "b", "c", result="of_b, int(os.environ.get('OMP_NUM_THREADS', 1))")
    pins = ("a==1.0", "b==1.0", "c==1.0", "unused==1.0")
    upgrades.activate(upgrades.environment("venv", *pins))
    gate = ("check", "--baseline", "train.baseline")
    work.run(*gate, "--update", "--", "python", "train.py")
    uv(work, "pip", "install", "--no-index", "-f", upgrades.wheels, "-U", "a", "b", "c", "unused")
    (upgrades.wheels / "unused-1.0-py3-none-any.whl").unlink()

    failed = work.report(*gate, "--set", "OMP_NUM_THREADS=3", "--", "python", "train.py")
    words = failed["next"].split()
    result = work.report(*words[1:])

    assert [row["name"] for cause in failed["causes"] for row in cause["packages"]] == list("abc")
    assert words[:2] == ["traindiff", "bisect"] and failed["next"] in failed.text
    assert blamed(result) == [*FOUND, ["OMP_NUM_THREADS"]]
    assert (result["skipped"], result["warnings"]) == ([], [])


def test_a_baseline_that_the_packages_do_not_explain(upgrades, work):
    old, new = upgrades.sides("a", "b", last=2)
    work.run("check", "--baseline", "stored", "--update", "--", old / "bin/python", "train.py")
    upgrades.script("a", "b", result="7")

    result = upgrades.bisect("stored", new)

    assert result["verdict"] == "inconclusive"
    assert "does not give the result of stored" in result["error"] and "train.py" in result["error"]


@pytest.mark.parametrize("kind", slow_but(["env"], ["env", "recording"]))
def test_path_is_not_blamed_for_the_packages_that_it_leads_to(upgrades, work, kind):
    for name, folder in zip(("good", "bad"), upgrades.sides("a", "b")):
        save = (
            f"env > {name}" if kind == "env" else f"traindiff record --out {name} python train.py"
        )
        work.execute("bash", "-c", f"source {folder}/bin/activate; {save}")

    assert blamed(upgrades.bisect("good", "bad")) == FOUND


@pytest.mark.slow
def test_a_package_and_a_variable_that_act_only_together(upgrades, work):
    upgrades.script("a", "b", result="of_b if os.environ['MODE'] == 'new' else 0.1")
    old, new = upgrades.sides("a", "b")
    for side in ("old", "new"):
        work.write(f"{side}.env", f"MODE={side}")

    result = upgrades.bisect(old, new, "--good", "old.env", "--bad", "new.env")

    assert blamed(result) == FOUND and result["causes"][0]["variables"] == ["MODE"]


class Index(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if self.headers["Authorization"] != "Basic bWU6aHVudGVyMjJ4":
            return self.send_error(401)
        super().do_GET()

    def log_message(self, *_):
        pass


def test_the_index_of_pip_is_used_once_and_its_password_is_kept_out(upgrades, work):
    for wheel in upgrades.wheels.iterdir():
        folder = work.root / "index" / wheel.name.partition("-")[0]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / wheel.name).write_bytes(wheel.read_bytes())
    handler = functools.partial(Index, directory=work.root / "index")
    sides = upgrades.sides("a", "b")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://me:hunter22x@127.0.0.1:{server.server_port}/"
        (sides[1] / "pip.conf").write_text(f"[global]\nindex-url = {address}\n")
        del work.environment["PIP_FIND_LINKS"], work.environment["PIP_NO_INDEX"]

        first = upgrades.bisect(*sides)
        server.paths.clear()
        second = upgrades.bisect(*sides)
        server.shutdown()

    assert blamed(first) == blamed(second) == FOUND
    assert "downloading b==1.3" in first.stderr and "b==1.3" in first["notes"][-1]
    assert "downloading" not in second.text and not any(".whl" in path for path in server.paths)
    stored = [it[1] for it in tree_of(work.root / "cache").values() if isinstance(it[1], bytes)]
    assert b"hunter22x" not in b"".join(stored) and "hunter22x" not in first.text


@pytest.mark.parametrize("line", ["A=${A}${A}", 'export A="$A$A"'])
def test_variables_that_double_without_end_are_refused(work, line):
    work.write("good.env", "A=1\n")
    work.write("bad.env", "A=1\n" + f"{line}\n" * 80)

    result = work.run("bisect", "--good", "good.env", "--bad", "bad.env", "--", "true")

    assert result.status == 2 and "bad.env:19:" in result.stderr, result
    assert "limit of 128" in result.stderr
