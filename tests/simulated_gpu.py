"""Builds programs/no_gpu.cpp as the CUDA runtime of the jobs' PyTorch."""

import atexit
import functools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import ROOT, package_folder

HAS_GPU = Path("/dev/nvidiactl").exists()
CALLERS = ["c10_cuda", "torch_cuda", "torch_python", "torch_cpu", "caffe2_nvrtc"]
NEEDS_DEVICE = re.compile(r"cuda[A-Z]|__cuda(GetKernel|Launch|Push|Pop)|cublas|cu[A-EG-Z]|cuFunc")
WORKS_WITHOUT = re.compile(r"GetError|RuntimeGetVersion|cublas.*(GetStatus|Version|Property)")


@functools.cache
def runtime_folder() -> Path:
    torch = package_folder("torch")
    if not (torch / "lib/libc10_cuda.so").exists():
        pytest.skip("this PyTorch has no CUDA")
    libraries = [torch / f"lib/lib{name}.so" for name in CALLERS]
    called = re.findall(r" U (\w+)", subprocess.check_output(["nm", "-Du", *libraries], text=True))
    names = {name for name in called if NEEDS_DEVICE.match(name) and not WORKS_WITHOUT.search(name)}
    names |= set(re.findall(r"_\((nvml\w+)", (torch / "include/c10/cuda/driver_api.h").read_text()))

    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    rest = "".join(f"__attribute__((weak)) int {name}(void) {{ return 0; }}\n" for name in names)
    (folder / "rest.c").write_text(rest)
    headers = [f"-I{path}" for path in torch.parent.glob("nvidia/cu[0-9]*/include")]
    sources = ["-std=c++20", *headers, str(ROOT / "tests/programs/no_gpu.cpp"), "rest.o"]
    for command in (
        ["gcc", "-fPIC", "-c", "rest.c"],
        ["g++", "-fPIC", "-shared", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1", *sources],
    ):
        subprocess.run(command, cwd=folder, check=True)
    (folder / "libnvidia-ml.so.1").symlink_to("libcuda.so.1")
    return folder


def simulated_gpu(job_folder: Path) -> dict[str, str]:
    """The variables that give memwhy and its job a simulated GPU."""
    return {
        "LD_LIBRARY_PATH": str(runtime_folder()),
        "LD_PRELOAD": str(runtime_folder() / "libcuda.so.1"),
        "NO_GPU_FILE": str(job_folder / "gpu"),
        "DISABLE_ADDMM_CUDA_LT": "1",
    }
