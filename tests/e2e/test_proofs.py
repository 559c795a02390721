"""An experiment that changes more than its label says proves nothing about the label."""

from pathlib import Path

import pytest
from support import quick_script, slow_but


def proved(result):
    return [cause["id"] for cause in result["causes"] if cause["status"] == "proved"]


def explain(work, body):
    work.write("train.py", quick_script(body))
    return work.report("explain", "--", "python", "train.py")


def test_a_clock_that_only_names_a_folder_is_not_the_cause(work):
    body = """
        split = f"runs/{time.time_ns()}/split.bin"
        if not os.path.exists(split):
            os.makedirs(os.path.dirname(split))
            open(split, "wb").write(open("/dev/urandom", "rb").read(64))
        save("w.npy", list(open(split, "rb").read()))
    """
    result = explain(work, body)
    assert (result["verdict"], proved(result)) == ("different", [])


def test_a_count_of_threads_that_also_counts_workers_proves_no_kernel(work):
    body = """
        shared = multiprocessing.RawArray("d", 1)
        count = int(os.environ.get("OMP_NUM_THREADS", 3))
        def work():  # With several, what comes out stands for their race.
            shared[0] = int.from_bytes(open("/dev/urandom", "rb").read(32), "big") * (count > 1)
        for _ in range(count):
            worker = multiprocessing.Process(target=work)
            worker.start()
            worker.join()
        save("w.npy", list(shared))
    """
    result = explain(work, body)
    assert (proved(result), result["causes"][0]["id"]) == ([], "race")


def test_a_line_that_no_experiment_singled_out_is_a_guess(work):
    result = explain(work, "np.save('w.npy', [os.path.exists('w.npy')])")
    last_line = len((work.folder / "train.py").read_text().splitlines())
    assert (proved(result), result["causes"][0]["line_status"]) == (["leftover-file"], "guess")
    assert f"train.py:{last_line} (unconfirmed)" in result.text


@pytest.mark.parametrize("is_broken", slow_but([True], [False, True]))
def test_the_hooks_of_compare_never_crash_a_script(work, is_broken):
    work.write(
        "train.py",
        f"""
        import sys, torch
        if {is_broken}:
            sys.modules["traindiff.frameworks.pytorch.inspecting.ops"].op_name = None
        torch.manual_seed(0)
        net = torch.nn.Embedding(10, 4, padding_idx=0)
        net(torch.tensor([1, 2])).square().sum().backward()
        torch.optim.SGD(net.parameters(), 0.1).step()
        print("trained")
        """,
    )
    result = work.report("compare", "python train.py", "python train.py")
    if is_broken:
        assert (
            result["verdict"] == "inconclusive"
            and "trained" in Path(result["logs"][0]).read_text().split()
        )
        assert "no fault of the script" in result["error"]
    else:
        assert result.status == 0, result
