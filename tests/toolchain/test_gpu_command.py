"""`tools/dev gpu`, as far as it goes without a GPU."""

import sys
import tarfile
from pathlib import Path

import pytest
from conftest import BIN, ROOT
from support import needs_nvcc

pytestmark = pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="run tools/dev gpu itself")


def dev_gpu(work, *words, build=BIN.parent, **env):
    env["PYTHONPATH"] = f"{ROOT / 'tools'}:{work.folder}"
    return work.execute(sys.executable, "-m", "gpu", "--build", build, *words, env=env)


@pytest.fixture
def build(work):
    """Takes the results that would pile up in the real one."""
    (work.folder / "bin").symlink_to(BIN)
    return work.folder


def test_without_a_gpu_nothing_passes(work, build):
    parts = ("tests", "workloads", "faults", "settings", "overhead", "graphs", "compare")
    result = dev_gpu(work, *parts, build=build)

    assert result.returncode == 2 and "0 passed, 0 failed, 48 skipped" in result.stdout


def test_a_kernel_that_falls_back_fails_the_device_tests(work, build):
    (work.folder / "torch.py").write_text("raise ImportError")
    (work.folder / "flax.py").write_text("raise ImportError")
    fake = {"LD_LIBRARY_PATH": str(BIN.parent / "fakes" / "cuda")}

    sound = dev_gpu(work, "tests", build=build, **fake)
    wrong = dev_gpu(work, "tests", build=build, FAKE_CUDA_WRONG="1", **fake)

    assert sound.returncode == 0 and "3 passed, 0 failed, 3 skipped" in sound.stdout
    assert wrong.returncode == 1 and "failed its self-check" in wrong.stdout


@needs_nvcc
def test_the_bundle_is_small_and_builds_its_probes_from_what_it_holds(work):
    assert dev_gpu(work, "--pack", "gpu.tar.gz").returncode == 0
    packed = (work.folder / "gpu.tar.gz").read_bytes()
    again = dev_gpu(work, "--pack", "gpu.tar.gz")
    assert again.returncode == 2 and (work.folder / "gpu.tar.gz").read_bytes() == packed
    assert len(packed) < 50 << 20 and tarfile.is_tarfile(work.folder / "gpu.tar.gz")
    work.execute("tar", "xf", "gpu.tar.gz")
    bundle = work.folder / "traindiff-gpu"

    configure = ("cmake", "-S", bundle, "-B", bundle / "build", "-DTRAINDIFF_WORKLOADS=OFF")
    configured = work.execute(*configure, "-DTRAINDIFF_CUDA_ARCHITECTURES=75")
    built = work.execute("cmake", "--build", bundle / "build")

    assert (configured.returncode, built.returncode) == (0, 0), configured.stderr + built.stderr
    fake = {"LD_LIBRARY_PATH": str(BIN.parent / "fakes" / "cuda"), "PYTHON": sys.executable}
    ran = work.execute(bundle / "run", "tests", env=fake)
    assert "3 passed, 0 failed" in ran.stdout, ran.stdout + ran.stderr
    env = {"LD_LIBRARY_PATH": str(bundle / "third_party")}
    needed = work.execute("ldd", bundle / "build" / "bin" / "traindiff", env=env).stdout
    assert f"{bundle}/third_party/libyaml-cpp" in needed
