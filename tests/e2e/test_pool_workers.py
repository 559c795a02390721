"""A pool's SIGTERM can meet its worker at any point. Each test chooses one such point."""

import pytest

SCRIPT = """
    import multiprocessing, os, signal
    import numpy as np
    from traindiff.observe import lifecycle
    from traindiff.core import training
    from traindiff.marks import Mark

    def terminate():
        os.kill(os.getpid(), signal.SIGTERM)

    class TerminatesWhenFreed:
        def __del__(self):
            terminate()

    def train():
        trainer = Mark()
        trainer.begin(w=np.zeros(2))
        trainer.step(w=np.ones(2))

    def task():
        train()
        {last_line}

    worker = multiprocessing.get_context("fork").Process(target=task)
    worker.start()
    worker.join()
    print("exit code", worker.exitcode)
"""


def verdict_and_log(work, last_line):
    work.write("train.py", SCRIPT.format(last_line=last_line))
    assert work.run("record", "--out", "run", "--", "python", "train.py").status == 0
    verdict = work.report("diff", "run", "run")["verdict"]
    return verdict, (work.folder / "run" / "output.log").read_text()


@pytest.mark.parametrize(
    "last_line",
    [
        "lifecycle.when_ending.append(terminate)",
        "Mark.end_last_step = lambda self: terminate()",
        "multiprocessing.util.Finalize(None, os.kill, (os.getpid(), 15), exitpriority=0)",
        "return TerminatesWhenFreed()",
    ],
)
def test_a_worker_that_has_done_its_work_keeps_its_final_state(work, last_line):
    verdict, log = verdict_and_log(work, last_line)

    assert verdict == "identical" and "exit code -15" in log


@pytest.mark.parametrize(
    "last_line",
    ["terminate()", "TerminatesWhenFreed()", "training.finish('broken'); terminate()"],
)
def test_a_worker_in_a_task_dies_and_leaves_no_verdict(work, last_line):
    verdict, log = verdict_and_log(work, last_line)

    assert verdict == "inconclusive" and "exit code -15" in log
