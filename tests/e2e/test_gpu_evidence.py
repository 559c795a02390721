"""The GPU rules, on recordings whose notes are those that a GPU training would leave."""

import json
import shutil

import pytest
from conftest import BIN, SCRIPTS

SCRIPT = SCRIPTS / "pretend_gpu_run.py"
FAKE_CUDA = {"LD_LIBRARY_PATH": str(BIN.parent / "fakes" / "cuda")}
ROUNDED = 1.0000001
JAX = {"packages": {"jax": "0.10"}}


def torch(nodes="AddmmBackward0", **switches):
    defaults = {"deterministic": "off", "cudnn_benchmark": "off", "cudnn_deterministic": "off"}
    named = {f"torch.{name}": value for name, value in {**defaults, **switches}.items()}
    return {"switches": named, "gpu-ops": {"nodes": nodes}}


def compiled(version):
    return {**torch("CompiledFunctionBackward"), "packages": {"torch": version}}


def causes(work, notes, other_notes=None, env=(None, None), ranks=1, **second):
    command = " & ".join(f"RANK={rank} python {SCRIPT}" for rank in range(ranks)) + "; wait"
    runs = [(notes, {}), (other_notes or notes, {"gradient": ROUNDED, **second})]
    for out, (noted, values), variables in zip("ab", runs, env):
        shutil.rmtree(work.folder / out, ignore_errors=True)
        work.write("run.json", json.dumps({"notes": {"device": {}, **noted}, **values}))
        words = ("record", "--profile", "none", "--out", out, "--", "sh", "-c", command)
        assert work.run(*words, env=variables).status == 0
    result = work.report("diff", "a", "b")
    assert result["verdict"] == "different"
    return result["causes"]


@pytest.mark.parametrize(
    ("notes", "op", "fix"),
    [
        (torch("ConvolutionBackward0 GatherBackward0"), "aten::gather", "deterministic_algorithms"),
        (torch("ConvolutionBackward0"), "aten::convolution", "cudnn.deterministic"),
        (torch("ConvolutionBackward0", cudnn_deterministic="on"), None, "deterministic_algorithms"),
        (
            torch("GatherBackward0 GridSampler2DBackward0", deterministic="warn"),
            "aten::grid_sampler",
            "on the CPU",
        ),
        (
            torch("ScaledDotProductFlashAttentionBackward0", deterministic="warn"),
            "aten::scaled_dot_product_flash_attention",
            "not with warn_only",
        ),
        (
            torch("GatherBackward0 FlashAttnFuncBackward", deterministic="on"),
            "flash_attn",
            "deterministic=True",
        ),
        (torch("GatherBackward0", deterministic="on"), None, "custom kernels"),
    ],
)
def test_the_op_is_named_unless_its_mode_mends_it(work, notes, op, fix):
    (cause,) = causes(work, notes)

    assert (cause["id"], cause["status"], cause["op"]) == ("parallel-kernel", "likely", op)
    assert fix in cause["fix"]


def test_a_backward_kernel_explains_neither_a_loss_nor_the_first_weights(work):
    notes = torch("GatherBackward0 CumsumBackward0")

    assert "aten::gather" not in [cause["op"] for cause in causes(work, notes, loss=ROUNDED)]
    assert "parallel-kernel" not in [cause["id"] for cause in causes(work, notes, start=2.0)]


@pytest.mark.parametrize(
    ("notes", "tuner"),
    [
        (torch("ConvolutionBackward0", cudnn_benchmark="on"), "cudnn.benchmark"),
        (torch("AddmmBackward0", cudnn_benchmark="on"), None),
        (compiled("2.11.0"), "TORCHINDUCTOR_DETERMINISTIC"),
        (compiled("2.9.1"), "TORCHINDUCTOR_CACHE_DIR"),  # It has no such switch.
    ],
)
def test_autotuning_is_blamed_only_where_there_is_something_to_tune(work, notes, tuner):
    fixes = [cause["fix"] for cause in causes(work, notes) if cause["id"] == "algorithm-choice"]

    assert [tuner in fix for fix in fixes] == ([True] if tuner else [])


@pytest.mark.parametrize(
    ("flags", "ids"),
    [
        ("", ["algorithm-choice", "parallel-kernel"]),
        ("--xla_gpu_autotune_level=0", ["parallel-kernel"]),
        ("--xla_gpu_exclude_nondeterministic_ops", ["algorithm-choice"]),
        ("--xla_gpu_deterministic_ops=true", []),
        ("--a word --xla_gpu_deterministic_ops=true", ["algorithm-choice", "parallel-kernel"]),
    ],
)
def test_xlas_flags_decide_what_is_suspected(work, flags, ids):
    found = causes(work, JAX, env=[{"XLA_FLAGS": flags}] * 2)

    assert [cause["id"] for cause in found] == ids


def test_tf32_is_what_took_effect_and_not_what_was_asked_for(work):
    on, off, override = torch(tf32="on"), torch(tf32="off"), {"NVIDIA_TF32_OVERRIDE": "0"}

    assert "TF32 was on in one run and off" in causes(work, on, off, loss=1.001)[0]["evidence"]
    assert causes(work, on, env=(None, override))[0]["variables"] == ["NVIDIA_TF32_OVERRIDE"]
    assert "TF32 was" not in str(causes(work, on, off, env=(override, override)))


def test_allocators_and_failed_allocations(work):
    notes = torch("ConvolutionBackward0", deterministic="on")
    other = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True", "UNRELATED": "1"}

    setting = causes(work, notes, env=(None, other))[0]
    memory = causes(work, notes, {**notes, "gpu-memory": {"failed_allocations": 2}})[0]

    assert (setting["id"], setting["variables"]) == ("environment", ["PYTORCH_CUDA_ALLOC_CONF"])
    assert memory["id"] == "algorithm-choice" and "0 and 2 GPU allocations" in memory["evidence"]


def test_a_variable_that_came_too_late_is_placed(work):
    line = {"name": "XLA_FLAGS", "changed": True, "file": "train.py", "line": 7}

    late = causes(work, {**JAX, "setenv": {**line, "started": "jax xla"}})[0]
    in_time = causes(work, {**JAX, "setenv": {**line, "started": "jax"}})

    assert (late["id"], late["line"], late["variables"]) == ("environment", 7, ["XLA_FLAGS"])
    assert "environment" not in [cause["id"] for cause in in_time]


def test_nccl_is_suspected_only_with_ranks_and_without_its_pins(work):
    notes = {**torch(deterministic="on"), "packages": {"NCCL": "2.27.3"}}

    assert causes(work, notes, ranks=2)[0]["variables"] == ["NCCL_NVLS_ENABLE"]
    assert "NCCL" not in str(causes(work, notes))
    assert "NCCL" not in str(causes(work, notes, ranks=2, env=[{"NCCL_ALGO": "Ring"}] * 2))


def test_the_device_that_was_used_is_known_by_its_sms(work):
    for out, sms, words in (("a", "108", ""), ("b", "132", "flip")):
        work.write("run.sh", f"FAKE_CUDA_SMS={sms} device_training stream {words}")
        work.run("record", "--out", out, "--", "sh", "run.sh", env=FAKE_CUDA)

    cause = work.report("diff", "a", "b")["causes"][0]

    assert cause["id"] == "hardware" and "has 108 streaming" in cause["evidence"]


def test_a_variable_set_after_the_driver_started_is_warned_of(work):
    work.write(
        "train.py",
        """
        import ctypes, os
        driver = ctypes.CDLL("libcuda.so.1")
        os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        driver.cuInit(0)
        os.environ["CUDA_VISIBLE_DEVICES"] = "1"
        """,
    )

    result = work.report("check", "--", "python", "train.py", env=FAKE_CUDA)

    (warning,) = [text for text in result["warnings"] if "too late" in text]
    assert warning.startswith("train.py:5 sets CUDA_VISIBLE_DEVICES too late")
