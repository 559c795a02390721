"""traindiff suite."""

import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import BIN, ROOT
from support import wait_until

GATE = """
    # Comments, 'quotes' and "more quotes".
    variables:
      program: native_training
    options:
      steps: 3
      set: {MODE: "a b"}
    x-same: &same
      tags: [quick]
    entries:
      - name: sizes
        <<: *same
        matrix:
          size: [4, 5]
        check: ${program} ${size}   # no shell is needed
        options:
          steps:
      - name: 'shell'
        check: |
          test "$${MODE}" = "a b" && ${program} 9
"""
LISTED = """\
sizes/4 (quick)
    traindiff check --set 'MODE=a b' -- native_training 4
sizes/5 (quick)
    traindiff check --set 'MODE=a b' -- native_training 5
shell
    traindiff check --set 'MODE=a b' --steps 3 -- sh -c 'test "${MODE}" = "a b" && native_training 9'
"""  # noqa: E501


def results(report):
    return {row["name"]: row["result"] for row in report["tables"]["entries"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_variables_matrix_and_shared_options(work, encoding):
    path = work.write("gate.yaml", GATE)
    path.write_bytes(path.read_text().replace("\n", "  \r\n").encode(encoding))

    assert work.run("suite", "gate.yaml", "--list").stdout == LISTED


def test_filters_and_overrides(work):
    work.write("gate.yaml", GATE)

    def names(*words):
        return work.run("suite", "gate.yaml", "--list", *words).stdout.splitlines()[::2]

    assert names("--skip", "quick") == ["shell"]
    assert names("--only", "sizes", "--skip", "*/4") == ["sizes/5 (quick)"]
    assert names("--only", "si*", "--var", "size=7") == ["sizes/7 (quick)"]
    assert "did you mean 'shell'" in work.report("suite", "gate.yaml", "--only", "shel")["error"]
    assert "did you mean 'size'" in work.report("suite", "gate.yaml", "--var", "sise=1")["error"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("matrix:", "matirx:", ":12: unknown key 'matirx'; did you mean 'matrix'?"),
        ("  steps: 3", "  stpes: 3", ":5: unknown option 'stpes'; did you mean 'steps'?"),
        ("${size}", "${sizes}", ":14: unknown variable 'sizes'; did you mean 'size'?"),
        ("<<: *same", "runs: 3", ":11: 'runs' is an option; put it under 'options'"),
        ("steps:\n", "rtol: 1\n", ":16: check has no option 'rtol'"),
        ("steps:\n", "baseline:\n", ":16: baseline needs a value"),
        ("<<: *same", "timeout: soon", ":11: timeout takes a time"),
        ("<<: *same", "diff: [a, b]", ":11: the entry has both 'check' and 'diff'"),
        ("'shell'", "sizes/4", ":17: two entries are named 'sizes/4'"),
        ("[4, 5]", "[${program}]", "put quotes around"),
        ("[4, 5]", "[]", ":13: size needs at least one value"),
    ],
)
def test_a_typo_gets_its_line(work, old, new, message):
    work.write("gate.yaml", GATE.replace(old, new))

    result = work.report("suite", "gate.yaml")

    assert result.status == 2
    assert message in result["error"]


def test_one_failure_does_not_stop_the_rest(work):
    work.write("ci/data/.keep", "")
    shutil.copy(ROOT / "tests/stored/baselines/version-1.baseline", work.folder / "ci" / "stored")
    work.write(
        "ci/gate.yaml",
        """
        options: {baseline: stored}
        entries:
          - {name: slow, check: sleep 60, timeout: 0.3}
          - name: crash <&>
            check: echo "bad $API_TOKEN"; exit 3
            environment: {API_TOKEN: hunter2-hunter2}
          - {name: changed, check: native_training 4 3}
          - {name: control, check: native_training 4 3, expect: different}
          - {name: blind, check: native_training 4, expect: different}
          - {name: lost, check: native_training 4, directory: nowhere}
          - {name: files, diff: [.keep, .keep], directory: data}
          - {name: machine, doctor: , options: {probe: none}}
          - {name: sound, check: [native_training, 4]}
        """,
    )

    result = work.report("suite", "ci/gate.yaml", "--junit", "gate.xml", "--out", "logs")

    assert (result.status, result["verdict"]) == (1, "different")
    assert results(result) == {
        **dict.fromkeys(["slow", "crash <&>", "lost", "files"], "error"),
        **dict.fromkeys(["changed", "blind"], "failed"),
        **dict.fromkeys(["control", "machine", "sound"], "passed"),
    }
    assert "different from step 3 in weights" in result.stdout
    log = Path(result["tables"]["entries"][1]["log"]).read_text()
    assert log.endswith("<==\nbad <redacted>\n")
    suite = ElementTree.parse(work.folder / "gate.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["9", "2", "4"]
    assert suite[1].get("name") == "crash <&>"
    assert work.run("suite", "ci/gate.yaml", "--only", "slow").status == 2
    assert work.run("suite", "ci/gate.yaml", "--only", "sound").status == 0


def test_update_writes_the_baselines(work):
    work.write(
        "gate.yaml",
        """
        variables: {fault: 0}
        entries:
          - check: native_training 4 ${fault}
            options: {baseline: new/folder/b}
        """,
    )

    statuses = [
        work.run("suite", "gate.yaml", *words).status
        for words in ([], ["--update"], [], ["--var", "fault=2"])
    ]

    assert statuses == [2, 0, 0, 1]


def test_an_interrupted_suite_still_reports(work):
    work.write("gate.yaml", "entries: [check: touch started; sleep 60, check: native_training 1]")
    words = ["traindiff", "suite", "gate.yaml", "--junit", "gate.xml"]
    process = subprocess.Popen(words, cwd=work.folder, env=work.environment)
    wait_until((work.folder / "started").exists)

    process.send_signal(signal.SIGINT)

    assert process.wait(30) == 2
    suite = ElementTree.parse(work.folder / "gate.xml").find("testsuite")
    assert [case[0].tag for case in suite] == ["error", "skipped"]


def test_the_shipped_suites_are_valid(work):
    parity = work.run("suite", ROOT / "configs" / "parity.yaml", "--list")
    assert parity.stdout.count("compare --copy-init --perturb-init") == 8, parity
    assert work.run("suite", ROOT / "configs" / "release.yaml", "--list").status == 0


def test_a_suite_outlives_an_upgrade_of_the_program(work):
    program = work.root / "bin" / "traindiff"
    program.parent.mkdir()
    shutil.copy(BIN / "traindiff", program)
    (work.root / "lib").symlink_to(BIN.parent / "lib")
    suite = f"""
        entries:
          - name: upgrade
            check: cp {program} new && mv new {program} && native_training 2
          - name: later
            check: native_training 2
    """
    work.write("gate.yaml", suite)

    result = work.execute(program, "suite", "gate.yaml")

    assert result.returncode == 0, result


DOUBLING = "variables:\n  v0: xxxxxxxx\n" + "".join(
    f"  v{i + 1}: ${{v{i}}}${{v{i}}}\n" for i in range(60)
)
RUNAWAY_SUITES = {
    "longer than the limit of 128": DOUBLING + "entries: [{check: 'true'}]",
    "larger than the limit of 32": "".join(DOUBLING.splitlines(True)[:15])
    + f"entries: [{{check: 'true', matrix: {{n: {list(range(9000))}}}}}]",
    "limit of 10,000 entries": "x-one: &one {check: 'true'}\nentries:\n" + "- *one\n" * 10_001,
    "limit of 300,000 keys": "x-0: &l0 [a]\n"
    + "".join(f"x-{i + 1}: &l{i + 1} [*l{i}, *l{i}]\n" for i in range(50)),
}


@pytest.mark.parametrize("message", RUNAWAY_SUITES)
def test_a_suite_that_would_grow_without_end_is_refused(work, message):
    work.write("suite.yaml", RUNAWAY_SUITES[message])

    result = work.run("suite", "suite.yaml")

    assert result.status == 2 and message in result.stderr, result
