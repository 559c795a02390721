"""`bisect` finds the packages, and their releases, that change a result."""

import shutil
import sys

import pytest
from extra_environments import conda_program
from made_packages import make_wheel
from support import line_of, tree_of
from upgrades import Upgrades, blamed


@pytest.fixture
def upgrades(work):
    return Upgrades(work)


def test_one_release_among_30_packages_of_20(upgrades, work):
    names = [f"p{number:02}" for number in range(30)]
    for name in names:
        upgrades.publish(name, {13: "x + 1"} if name == "p17" else None, releases=20)
    script = upgrades.script(*names)
    sides = upgrades.sides(*names, last=19)
    before = tree_of(*sides, work.folder)

    result = upgrades.bisect(*sides)

    assert (result.status, blamed(result)) == (1, [{"p17": "1.13"}]), result
    (cause,) = result["causes"]
    assert cause["packages"][0] == {
        **{"name": "p17", "good": "1.0", "bad": "1.19", "effect": "behaviour"},
        **{"last_good": "1.12", "first_bad": "1.13", "untested": []},
    }
    assert cause["line"] == line_of(script, "p17")
    assert (cause["id"], cause["fix"]) == ("software", "pip install p17==1.12")
    # 22 at most, and one more for each time that the proof's coin has shown only one side.
    assert result["launches"] <= 25 or "1 of 1 run" in cause["evidence"]
    assert tree_of(*sides, work.folder) == before
    assert not list((work.root / "cache/traindiff/environments").iterdir())


@pytest.mark.slow
def test_two_that_act_only_together(upgrades):
    for name, changes in (("a", {2: "1"}), ("b", None), ("c", {5: "1"})):
        upgrades.publish(name, changes)
    upgrades.script("a", "b", "c", result="of_a == of_c == 1, of_b")

    result = upgrades.bisect(*upgrades.sides("a", "b", "c"))

    assert blamed(result) == [{"a": "1.2", "c": "1.5"}]


def test_a_change_outside_the_steps_says_so_and_comes_last(upgrades, work):
    upgrades.publish("a", {2: "x * (1 + 2**-52)"}, releases=3)
    upgrades.publish("b", {1: "2"}, releases=3)
    script = work.write(
        "train.py",
        """
        import a, b, pickle, subprocess
        subprocess.run(["native_training", "2"])
        with open("scale.pkl", "wb") as file:  # here
            pickle.dump([a.f(0.1)], file)
        pickle.dump([b.f(0.1)], open("other.pkl", "wb"))
        """,
    )

    result = upgrades.bisect(*upgrades.sides("a", "b", last=2))

    assert blamed(result) == [{"b": "1.1"}, {"a": "1.2"}]
    last = result["causes"][1]
    assert last["summary"].endswith("every step agrees, and the only change is in scale.pkl")
    assert last["line"] - line_of(script, "here") in (0, 1)


def test_conda_s_packages_are_looked_up_and_not_taken_for_edited(upgrades):
    upgrades.publish("a", {1: "x + 1"}, releases=3)
    upgrades.script("a")
    sides = upgrades.sides("a", last=2)
    for side in sides:
        (info,) = side.glob("lib/*/site-packages/a-*.dist-info")
        (info / "INSTALLER").write_text("conda")
        (info / "direct_url.json").write_text('{"dir_info": {}, "url": "file:///build/work"}')
        module = info.parent / "a/__init__.py"
        module.write_text(f"{module.read_text()}PREFIX = '{side}'\n")

    result = upgrades.bisect(*sides)

    assert (blamed(result), result["warnings"]) == ([{"a": "1.1"}], [])


@pytest.mark.slow
def test_python_is_not_blamed_for_a_package_that_has_left_the_old_one(upgrades, work):
    other = conda_program("python", "python3")
    tags = [
        work.execute(python, "-c", "import sys; print('cp%d%d' % sys.version_info[:2])").stdout
        for python in (sys.executable, other)
    ]
    upgrades.publish("a", {2: "x + 1"}, tag=lambda number: f"{tags[number > 4].strip()}-none-any")
    upgrades.script("a")
    old = upgrades.environment("old", "a==1.0")

    result = upgrades.bisect(old, upgrades.environment("new", "a==1.7", python=other))

    assert blamed(result) == [{"a": "1.2"}] and "tried on Python" in result["causes"][0]["fix"]


@pytest.mark.slow
def test_independent_changes_and_a_later_one(upgrades):
    upgrades.publish("a", {2: "x * (1 + 2**-52)", 6: "2 * x"})
    upgrades.publish("b")
    upgrades.publish("c", {7: "x + 1"})
    script = upgrades.script("a", "b", "c")

    result = upgrades.bisect(*upgrades.sides("a", "b", "c"))

    assert blamed(result) == [{"a": "1.2"}, {"a": "1.6"}, {"c": "1.7"}]
    assert [(cause["packages"][0]["effect"], cause["line"]) for cause in result["causes"]] == [
        ("rounding", line_of(script, "a")),
        ("behaviour", line_of(script, "a")),
        ("behaviour", line_of(script, "c")),
    ]


@pytest.mark.slow
def test_a_change_that_another_hides(upgrades):
    upgrades.publish("a", {3: "7"})
    upgrades.publish("b", {5: "x + 1"})
    upgrades.script("a", "b", result="a.f(b.f(1))")

    assert blamed(upgrades.bisect(*upgrades.sides("a", "b"))) == [{"a": "1.3"}, {"b": "1.5"}]


def test_releases_that_do_not_install_or_import_leave_a_range(upgrades):
    upgrades.publish("a", {3: "x + 1"}, releases=9)
    (upgrades.wheels / "a-1.2-py3-none-any.whl").write_text("no zip")
    make_wheel(upgrades.wheels, "a", "1.3", preamble="import what_is_missing")
    make_wheel(upgrades.wheels, "a", "1.4", needs=["never-published"])
    (upgrades.wheels / "a-1.5-py3-none-any.whl").unlink()
    make_wheel(upgrades.wheels, "a", "1.5", tag="py3-none-win_amd64")
    upgrades.script("a")

    (cause,) = upgrades.bisect(*upgrades.sides("a", last=8))["causes"]

    (row,) = cause["packages"]
    assert (row["last_good"], row["first_bad"]) == ("1.1", "1.6")
    assert row["untested"] == ["1.2", "1.3", "1.4", "1.5"]
    assert "from 1.2 to 1.6" in cause["summary"] and cause["fix"] == "pip install a==1.1"


@pytest.mark.parametrize("says_so", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_packages_that_must_move_together(upgrades, says_so):
    check = "import core\nassert core.VERSION == '1.{}'"
    upgrades.publish("core", {4: "x + 1"})
    upgrades.publish(
        "front", preamble=check.format, needs=lambda number: [f"core==1.{number}"] * says_so
    )
    upgrades.script("front", "core")

    result = upgrades.bisect(*upgrades.sides("core", "front"))

    assert blamed(result) == [{"core": "1.4", "front": "1.4"}]
    assert result["causes"][0]["fix"] == "pip install core==1.3 front==1.3"


@pytest.mark.parametrize("first_bad", [3, pytest.param(1, marks=pytest.mark.slow)])
def test_the_package_with_more_releases_is_not_blamed_for_its_companion(upgrades, first_bad):
    upgrades.publish("base")
    limits = {0: ["base<1.2"], 4: ["base>=1.6"]}
    upgrades.publish("top", {first_bad: "x + 1"}, releases=5, needs=lambda it: limits.get(it, []))
    upgrades.script("base", "top")
    old = upgrades.environment("old", "base==1.0", "top==1.0")

    result = upgrades.bisect(old, upgrades.environment("new", "base==1.7", "top==1.4"))

    assert blamed(result) == [{"top": f"1.{first_bad}"}]


@pytest.mark.parametrize(
    ("side", "version"), [(0, "1.0"), pytest.param(1, "1.2", marks=pytest.mark.slow)]
)
def test_a_patch_is_not_blamed_on_the_next_release(upgrades, side, version):
    upgrades.publish("a", releases=3)
    upgrades.script("a")
    sides = upgrades.sides("a", last=2)
    (module,) = sides[side].glob("lib/*/site-packages/a/__init__.py")
    module.write_text(module.read_text().replace("return x", "return 1"))

    (cause,) = upgrades.bisect(*sides)["causes"]

    assert cause["summary"].startswith(f"another copy of a {version} changes")
    remedy = [f"use the copy of a in {module.parents[1]}", "--no-deps a==1.2"][side]
    assert cause["fix"].endswith(f"{remedy}  # the copies differ in a/__init__.py")


def test_a_project_in_a_folder_is_not_pinned_to_an_index(upgrades):
    upgrades.publish("a", {1: "x + 1"}, releases=3)
    upgrades.script("a")
    old, new = upgrades.sides("a", last=2)
    (info,) = old.glob("lib/*/site-packages/a-*.dist-info")
    (info / "direct_url.json").write_text('{"dir_info": {"editable": true}, "url": "file:///mine"}')

    result = upgrades.bisect(old, new)

    assert blamed(result) == [{"a": None}]
    assert result["causes"][0]["fix"] == "pip install -e file:///mine"


def test_a_package_that_replaces_one_of_another_name(upgrades):
    for name, value in (("plain", 1), ("headless", 2)):
        make_wheel(upgrades.wheels, name, "1.0", files={"a/__init__.py": f"f = lambda x: {value}"})
    upgrades.script("a")
    sides = [upgrades.environment(name, f"{name}==1.0") for name in ("plain", "headless")]

    (cause,) = upgrades.bisect(*sides)["causes"]

    assert {row["name"] for row in cause["packages"]} == {"plain", "headless"}
    assert cause["fix"] == "pip uninstall headless; pip install plain==1.0"


def test_environments_that_differ_outside_their_packages_are_not_identical(upgrades, work):
    upgrades.publish("a", releases=2)
    upgrades.script("a", result="os.path.exists(sys.prefix + '/data')")
    old, new = upgrades.sides("a", last=1)
    (old / "data").write_text("")
    before = tree_of(old, new)

    result = upgrades.bisect(old, new)

    assert result["verdict"] == "inconclusive" and f"the result of {old}" in result["error"]
    assert tree_of(old, new) == before


@pytest.mark.slow
def test_a_culprit_that_needs_another(upgrades):
    upgrades.publish("app", {6: "x + 1"}, needs=lambda number: [f"base>=1.{number}"])
    upgrades.publish("base", {3: "2 * x"})
    upgrades.script("app", "base")

    result = upgrades.bisect(*upgrades.sides("app", "base"))

    assert blamed(result) == [{"base": "1.3"}, {"app": "1.6"}]
    assert [cause["fix"] for cause in result["causes"]] == [
        "pip install base==1.2 app==1.0",
        "pip install app==1.5",
    ]


@pytest.mark.parametrize(
    "noise",
    [
        "os.getpid()",
        pytest.param("int(time.time())", marks=pytest.mark.slow),
        # It repeats just long enough for the search.
        "os.getpid() * (len(os.listdir(os.environ['TRAINDIFF_RECORDING'] + '/..')) > 8)",
    ],
)
def test_a_script_that_does_not_repeat_blames_no_package(upgrades, noise):
    upgrades.publish("a", {3: "x + 1"} if "listdir" in noise else None)
    upgrades.publish("b")
    upgrades.script("a", "b", result=f"of_a, of_b, {noise}")

    result = upgrades.bisect(*upgrades.sides("a", "b"))

    assert (result.status, result["causes"]) == (2, []), result
    assert "is not reproducible" in result["error"] and "traindiff explain" in result["next"]


def test_two_environments_need_neither_an_index_nor_uv(upgrades, work):
    upgrades.publish("a")
    upgrades.publish("b", {3: "x + 1"})
    upgrades.script("a", "b")
    sides = upgrades.sides("a", "b")
    program = shutil.which("traindiff", path=work.environment["PATH"])

    result = upgrades.bisect(*sides, env={"PATH": program.removesuffix("/traindiff")})

    assert blamed(result) == [{"b": None}] and result["causes"][0]["fix"] == "pip install b==1.0"
    assert "the releases of b" in result["skipped"][0]


@pytest.mark.slow
def test_a_downgrade_among_nightly_builds(upgrades):
    for day in range(1, 9):
        make_wheel(upgrades.wheels, "a", f"2.0.dev{day}", "x + 1" if day <= 3 else "x")
    upgrades.script("a")
    sides = [upgrades.environment(f"of-{day}", f"a==2.0.dev{day}") for day in (8, 1)]

    assert blamed(upgrades.bisect(*sides)) == [{"a": "2.0.dev3"}]


def test_a_release_that_breaks_the_command(upgrades):
    upgrades.publish("a")
    upgrades.publish("b", {4: "1 / 0"})
    upgrades.script("a", "b")

    result = upgrades.bisect(*upgrades.sides("a", "b"))

    assert blamed(result) == [{"b": "1.4"}] and "ZeroDivisionError" in result["output_tail"][-1]


def test_a_package_that_writes_beside_its_own_files_gets_no_warning(upgrades):
    counts_uses = (
        "import sqlite3\n"
        "with sqlite3.connect(__file__ + '.db') as uses:\n"
        "    uses.executescript('create table if not exists t(x); insert into t values (1)')"
    )
    upgrades.publish("a", {1: "x + 1"}, releases=2, preamble=counts_uses)
    upgrades.script("a")
    sides = upgrades.sides("a", last=1)
    for side in sides:
        upgrades.work.execute(side / "bin" / "python", "-c", "import a")
    before = tree_of(*sides)

    result = upgrades.bisect(*sides)

    assert (blamed(result), result["warnings"]) == ([{"a": "1.1"}], []), result
    assert tree_of(*sides) == before


@pytest.mark.slow
def test_a_package_that_is_new_and_a_copy_that_was_edited(upgrades, work):
    upgrades.publish("a", releases=1)
    upgrades.publish("faster", releases=1)
    old = upgrades.environment("old", "a==1.0")
    new = upgrades.environment("new", "a==1.0", "faster==1.0")
    (module,) = new.glob("lib/*/site-packages/a/__init__.py")
    module.write_text(module.read_text().replace("return x", "return 1"))
    upgrades.script("a", result="of_a, bool(__import__('importlib.util').util.find_spec('faster'))")

    result = upgrades.bisect(old, new)

    assert [cause["summary"].partition(" changes")[0] for cause in result["causes"]] == [
        "another copy of a 1.0",
        "installing faster 1.0",
    ]
    assert result["causes"][1]["fix"] == "pip uninstall faster"
    (warning,) = result["warnings"]
    assert f"a/__init__.py changed in {module.parents[1]};" in warning


@pytest.mark.slow
def test_packages_that_share_a_folder_and_one_that_is_a_program(upgrades, work):
    for name, changes in (("a", {}), ("b", {2: "x + 1"})):
        upgrades.publish(
            name,
            changes,
            files=lambda number, name=name: {
                f"shared/of_{name}.py": f"from {name} import f",
                f"{name}-1.{number}.dist-info/entry_points.txt": "[console_scripts]\n"
                + f"run-{name} = shared.run_{name}:main",
                f"shared/run_{name}.py": "def main(): exec(open('train.py').read(), {})",
            },
        )
    work.write(
        "train.py",
        "import pickle\nfrom shared import of_a, of_b\n"
        "pickle.dump([of_a.f(0.5), of_b.f(0.5)], open('model.pkl', 'wb'))",
    )
    old, new = upgrades.sides("a", "b")

    assert blamed(upgrades.bisect(old, new, command=[new / "bin/run-a"])) == [{"b": "1.2"}]


def test_a_command_that_keeps_to_its_own_python_gives_no_verdict(upgrades):
    upgrades.publish("a", {3: "x + 1"})
    upgrades.script("a")
    old, new = upgrades.sides("a")

    result = upgrades.bisect(old, new, command=["sh", "-c", f"{new}/bin/python train.py"])

    assert result["verdict"] == "inconclusive" and str(new) in result["error"]


@pytest.mark.slow
def test_environments_that_agree(upgrades):
    upgrades.publish("a")
    upgrades.script("a")

    assert upgrades.bisect(*upgrades.sides("a"))["verdict"] == "identical"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "effect"), [("x * (1 + 2**-22)", "rounding"), ("x * 1.01", "behaviour")]
)
def test_compare_judges_a_training(upgrades, work, change, effect):
    names = [f"p{number:02}" for number in range(30)]
    for name in names:
        upgrades.publish(name, {11: change} if name == "p08" else None, releases=20)
    for side, number in (("old", 0), ("new", 19)):
        work.write(f"{side}.txt", "".join(f"{name}==1.{number}\n" for name in names))
    script = work.write(
        "train.py",
        f"""
        import torch, {", ".join(names)}
        model = torch.nn.Linear(8, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(5):
            y = model(torch.randn(16, 8))
            for package in ({", ".join(names)}):
                y = package.f(y)  # here
            optimizer.zero_grad()
            y.square().mean().backward()
            optimizer.step()
        """,
    )

    result = upgrades.bisect("old.txt", "new.txt", command=[sys.executable, "train.py"])

    (cause,) = result["causes"]
    assert blamed(result) == [{"p08": "1.11"}] and cause["packages"][0]["effect"] == effect
    assert cause["line"] == line_of(script, "here")
    assert result["launches"] <= 25 or "1 of 1 run" in cause["evidence"]
