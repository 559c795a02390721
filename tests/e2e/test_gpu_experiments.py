"""What `explain` and the agent do for a GPU's libraries, as far as a CPU can run them."""

import textwrap

import pytest
from traindiff.interventions import xla_tunings

# Chance that no pin reaches, as a GPU's timings and atomics are.
CHANCE = """
import os
def chance():
    with open("/proc/sys/kernel/random/uuid") as file:
        return int(file.read()[:4], 16)
"""
TUNED = """
os.environ["TRITON_INTERPRET"] = "1"
import torch, triton, triton.language as tl
configs = [triton.Config({"block": 2**n}) for n in range(3, 9)]
@triton.autotune(configs, key=["width"], do_bench=lambda *_, **__: [chance()] * 3)
@triton.jit
def total(values, out, width: tl.constexpr, block: tl.constexpr):
    partial = tl.zeros([block], tl.float32)
    for start in range(0, width, block):
        partial += tl.load(values + start + tl.arange(0, block))
    tl.store(out, tl.sum(partial, 0))
torch.manual_seed(0)
sums = torch.zeros(4)
for i in range(4):
    total[(1,)](torch.randn(256 * (i + 1)), sums[i:], 256 * (i + 1))
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
model(sums).sum().backward()
optimizer.step()
"""


def explained(work, script, *options, env=None):
    work.write("train.py", CHANCE + textwrap.dedent(script))
    result = work.report("explain", *options, "--", "python", "train.py", env=env)
    assert [cause["status"] for cause in result["causes"]] == ["proved"], result
    return result["causes"][0]


@pytest.mark.slow
def test_tritons_autotuning_is_proved_with_the_kernels_name(work):
    cause = explained(work, TUNED)

    assert (cause["id"], cause["op"]) == ("algorithm-choice", "total")
    assert "triton.autotune" in cause["fix"] and "block" in cause["evidence"]


CACHED = """
    import sys, types
    sys.modules["triton"] = types.ModuleType("triton")
    os.makedirs(os.environ["TRITON_CACHE_DIR"], exist_ok=True)
    choice = os.path.join(os.environ["TRITON_CACHE_DIR"], "best_config")
    if not os.path.exists(choice):
        with open(choice, "w") as file:
            file.write(str(chance()))
    with open(choice) as cached, open("model.txt", "w") as model:
        model.write(cached.read())
"""


@pytest.mark.slow
def test_a_choice_that_a_warm_cache_would_hide_is_found(work):
    work.write("train.py", CHANCE + textwrap.dedent(CACHED))
    cache = work.root / "triton"
    cache.mkdir()
    (cache / "best_config").write_text("tuned earlier")
    command, env = ("--", "python", "train.py"), {"TRITON_CACHE_DIR": str(cache)}

    cold = work.report("check", *command, env=env)
    warm = work.report("check", "--set", "cold_rerun=off", *command, env=env)

    assert (cold["verdict"], warm["verdict"]) == ("different", "identical")
    assert "TRITON_CACHE_DIR" in explained(work, CACHED, env=env)["fix"]
    assert (cache / "best_config").read_text() == "tuned earlier"


@pytest.mark.slow
def test_a_cache_that_differs_from_every_cold_run_is_the_cause(work):
    env = {"TRITON_CACHE_DIR": str(work.root / "triton")}
    (work.root / "triton").mkdir()
    (work.root / "triton" / "best_config").write_text("tuned earlier")

    cause = explained(work, CACHED.replace("chance()", "1"), env=env)

    assert cause["id"] == "algorithm-choice"


def variables_of_standard(work):
    def of(profile):
        listing = work.run("run", "--profile", profile, "--", "env").stdout
        return {line for line in listing.splitlines() if not line.startswith("TRAINDIFF_")}

    return sorted(of("standard") - of("none"))


@pytest.mark.slow
def test_explain_can_prove_each_variable_that_standard_sets(work):
    assignments = variables_of_standard(work)
    assert len(assignments) > 10
    for name, _, value in (each.partition("=") for each in assignments):
        for word in value.split() if name != "PYTHONHASHSEED" else ():
            script = f"""
                is_set = {word!r} in os.environ.get({name!r}, "")
                with open("model.txt", "w") as model:
                    model.write(str(0 if is_set else chance()))
            """
            cause = explained(work, script)
            assert cause["variables"] == [name] and (name != "XLA_FLAGS" or word in cause["fix"])


def test_xlas_choices_are_read_without_their_timings():
    def results(nanoseconds, algorithm):
        return f"""version: 3
results {{
  device: "CUDA: 9.0"
  hlo: "f32[8,8] custom-call(f32[8,8], f32[8,8]), custom_call_target=\\"__cublas$gemm\\""
  result {{
    run_time {{
      nanos: {nanoseconds}
    }}
    gemm {{
      algorithm: {algorithm}
    }}
  }}
}}
"""

    first, faster, other = (
        list(xla_tunings.choices_in(results(*each))) for each in ((9, 1), (7, 1), (9, 2))
    )

    assert first == faster != other
    assert (first[0][0], first[0][2]) == ("__cublas$gemm", "gemm { algorithm: 1 }")


@pytest.mark.slow
def test_filling_a_devices_memory_leaves_pytorchs_functions_as_they_are(work):
    work.write(
        "train.py",
        """
        import os
        exists = os.path.exists
        os.path.exists = lambda path: path == "/dev/nvidiactl" or exists(path)
        import torch
        assert torch.overrides._get_current_function_mode() is not None
        with torch.device("meta"):
            assert torch.nn.Linear(2, 2).weight.is_meta
        copy = torch.compile(lambda x: x.new_empty(2).copy_(x), backend="eager", fullgraph=True)
        copy(torch.ones(2))
        torch.set_default_device("meta")
        assert torch.empty(2).is_meta
        """,
    )
    command = ("env", "TRAINDIFF_INTERVENTIONS=fill=63", "python", "train.py")

    result = work.run("run", "--", *command)

    assert result.status == 0, result


@pytest.mark.slow
def test_starting_cuda_is_no_draw(work):
    work.write(
        "train.py",
        """
        import torch
        torch.cuda.is_initialized, torch.cuda.current_device = lambda: True, lambda: 0
        torch.cuda.default_generators = (torch.Generator(),)
        torch.manual_seed(0)
        w = torch.randn(2, requires_grad=True)
        w.sum().backward()
        w.data -= w.grad
        """,
    )

    result = work.report("check", "--", "python", "train.py")

    assert result["verdict"] == "identical" and "seed" not in str(result["leaned_on"])


@pytest.mark.slow
def test_a_loaders_worker_is_spared_every_call_of_cuda(work):
    work.write(
        "train.py",
        """
        import torch
        def as_after_a_fork(_):
            torch.cuda._initialized, torch.cuda._is_in_bad_fork = True, lambda: True
            torch.cuda.is_current_stream_capturing = None
        def transformed(rows):
            return torch.nn.BatchNorm1d(4)(torch.stack(rows)).detach()
        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        options = dict(num_workers=1, worker_init_fn=as_after_a_fork, collate_fn=transformed)
        for batch in torch.utils.data.DataLoader(torch.randn(4, 4), 2, **options):
            model(batch).sum().backward()
            optimizer.step()
        """,
    )

    result = work.report("check", "--", "python", "train.py")

    assert (result["verdict"], result["steps"], result["skipped"]) == ("identical", 2, []), result
