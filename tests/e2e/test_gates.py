"""What a CI job needs: a baseline for each machine, a summary, and `git bisect`."""

import os

from markdown_it import MarkdownIt
from support import needs_two_cores, quick_script

TRAIN = ("--", "native_training", "3")


class TestFolders:
    @needs_two_cores
    def test_each_kind_of_machine_has_its_own_file(self, work):
        def on_one_core(*words):
            return work.execute("taskset", "-c", min(os.sched_getaffinity(0)), *words)

        gate = ("check", "--baseline", "stored/")
        assert work.run(*gate, "--update", *TRAIN).status == 0

        missing = on_one_core("traindiff", *gate, "--junit", "r.xml", *TRAIN)
        assert missing.returncode == 2 and "no baseline for this kind of machine" in missing.stderr
        advice = missing.stderr.partition("  next ")[2].strip()
        assert advice == "traindiff check --update --baseline stored/ -- native_training 3"
        assert on_one_core("sh", "-c", advice.replace(" 3", " 4")).returncode == 0

        assert len(list((work.folder / "stored").iterdir())) == 2
        assert work.run("check", "--baseline", "stored", *TRAIN).status == 0
        assert on_one_core("traindiff", *gate, *TRAIN).returncode == 1

    def test_a_file_is_known_by_its_machine_whatever_its_name(self, work):
        work.run("check", "--baseline", "stored/mine.baseline", "--update", *TRAIN)
        work.write("stored/README.md", "not one")

        assert "stored/mine.baseline" in work.run("check", "--baseline", "stored", *TRAIN).stdout
        work.run("check", "--baseline", "stored", "--update", *TRAIN)
        assert len(list(work.folder.glob("stored/*.baseline"))) == 1


class TestMarkdown:
    NAME = "<img src=x> [a](b) *c* `` | @all #1 www.example.com :+1: $x$"

    def differing(self, work, *options, env=None):
        save = f"pickle.dump({{{self.NAME!r}: np.array([os.getpid()])}}, open('m.pkl', 'wb'))"
        work.write("train.py", quick_script(save))
        return work.run("check", *options, "--", "python", "train.py", "```", env=env)

    def test_users_text_stays_text(self, work):
        self.differing(work, "--markdown", "r.md")

        text = (work.folder / "r.md").read_text()
        tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
        inline = [child for token in tokens for child in token.children or ()]
        plain = "".join(token.content for token in inline if token.type == "text")
        assert {token.type for token in inline} <= {
            *("text", "code_inline", "strong_open", "strong_close")
        }
        assert self.NAME in plain.replace("\u2060", "") and "traindiff: different" in plain
        assert not any(word in plain for word in ("@all", "#1", "www.", ":+1:"))
        assert [self.NAME in token.content for token in tokens if token.type == "fence"] == [True]

    def test_it_adds_to_a_jobs_summary_and_replaces_only_its_own_files(self, work):
        summary = work.write("summary", "Earlier step\n")
        gate = ("check", "--markdown")

        assert work.run(*gate, summary, *TRAIN).status == 2
        for path in (summary, summary, "r.md", "r.md"):
            assert work.run(*gate, path, *TRAIN, env={"GITHUB_STEP_SUMMARY": summary}).status == 0

        assert summary.read_text().startswith("Earlier step\n")
        assert summary.read_text().count("traindiff: identical") == 2
        assert (work.folder / "r.md").read_text().count("traindiff: identical") == 1

    def test_a_suite_lists_its_failures_first(self, work):
        entries = "- {name: fine, check: native_training 3}\n- {name: bro|ken, check: 'false'}"
        work.write("gate.yaml", f"entries:\n{entries}")

        text = work.run("suite", "gate.yaml", "--markdown", "-").stdout

        assert text.index(r"| bro\|ken | error |") < text.index("| fine | passed |")
        assert text.count("<details>") == 1


def test_git_bisect_finds_a_planted_commit(work):
    planted = 6

    def git(*words):
        process = work.execute("git", "-c", "user.name=t", "-c", "user.email=t@invalid", *words)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    git("init")
    gate = ("check", "--baseline", work.root / "stored", "--git-bisect")
    for number in range(10):
        broken = "1 / 0" if number == 4 else ""  # where git looks first
        value = f"save('m.npy', [{number >= planted}])  # {number}\n{broken}"
        work.write("train.py", quick_script(value))
        git("add", "train.py")
        git("commit", "-m", f"change {number}")
        if number == 0:
            work.run(*gate, "--update", "--", "python", "train.py")

    git("bisect", "start", "HEAD", "HEAD~9")
    git("bisect", "run", "traindiff", *gate, "--", "python", "train.py")

    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == f"change {planted}\n"
    assert "git bisect skip" in git("bisect", "log")
