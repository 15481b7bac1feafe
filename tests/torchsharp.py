"""Builds C# programs against the stand-in for TorchSharp in programs/dotnet/wrapper.

MEMWHY_TEST_TORCHSHARP may name a folder with the real TorchSharp.dll and its native library.
"""

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PYTHON, ROOT, package_folder

PROGRAMS = ROOT / "tests/programs/dotnet"
CACHE = Path(tempfile.gettempdir()) / "memwhy-torchsharp"


def dotnet() -> Path:
    if not (found := shutil.which("dotnet")):
        pytest.skip("no .NET SDK is on PATH")
    return Path(found).resolve()


def newest_in_sdk(pattern: str) -> Path:
    found = dotnet().parent.glob(pattern)
    return max(found, key=lambda path: [int(part) for part in re.findall(r"\d+", str(path))])


def framework() -> Path:
    """The folder of reference assemblies. Its name is the target's, such as net10.0."""
    return newest_in_sdk("packs/Microsoft.NETCore.App.Ref/*/ref/net*")


def compile_csharp(output: Path, *arguments: str | Path) -> None:
    """The compiler is called directly, which takes a fraction of the time of `dotnet build`."""
    compiler = [dotnet(), newest_in_sdk("sdk/*/Roslyn/bincore/csc.dll")]
    flags = ["-nologo", "-noconfig", "-nostdlib", "-unsafe", "-optimize", "-debug:portable"]
    flags.append("-nowarn:CS1701")  # The real TorchSharp is built for an older .NET.
    references = [f"-reference:{path}" for path in framework().glob("*.dll")]
    subprocess.run(
        [*compiler, *flags, *references, f"-out:{output}", PROGRAMS / "Usings.cs", *arguments],
        env={**os.environ, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"},
        check=True,
    )


def compile_native(output: Path, torch: Path) -> None:
    # conda-forge keeps the headers and the libraries outside the package.
    ask = "from torch.utils.cpp_extension import include_paths; print(*include_paths(), sep='\\n')"
    headers = subprocess.check_output([PYTHON, "-c", ask], text=True).splitlines()
    flags = ["-std=c++20", "-O0", "-fPIC", "-shared", *(f"-isystem{path}" for path in headers)]
    home = (torch / "lib/libtorch.so").resolve().parent
    search = [f"-L{home}", f"-Wl,-rpath,{home}"]
    # No symbol comes from libtorch.so, but it loads the CUDA half if there is one.
    libraries = ["-Wl,--no-as-needed", "-ltorch", "-ltorch_cpu", "-lc10"]
    source = PROGRAMS / "wrapper/native.cc"
    subprocess.run(["g++", *flags, source, *search, *libraries, "-o", output], check=True)


def build_stand_in() -> Path:
    """Returns the folder that has both of its halves, which is kept for later runs."""
    torch = package_folder("torch")
    inputs = [*sorted(PROGRAMS.glob("wrapper/*.*")), Path(__file__), torch / "version.py"]
    key = repr((torch, framework(), [path.read_bytes() for path in inputs]))
    folder = CACHE / hashlib.sha256(key.encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            # The warning is about lower-case names of classes, which are TorchSharp's.
            flags = ["-target:library", "-warnaserror", "-nowarn:CS8981"]
            compile_csharp(folder / "TorchSharp.dll", *flags, *PROGRAMS.glob("wrapper/*.cs"))
            compile_native(folder / "libLibTorchSharp.so", torch)
            (folder / "ready").touch()
    return folder


def build_program(source: Path, folder: Path, *flags: str) -> list[str | Path]:
    """Builds a C# file, or a folder of them, as job.dll, and returns the command that runs it.

    It is optimized and has a portable PDB, unless `flags` has "-optimize-" or "-debug-".
    """
    library = Path(os.environ.get("MEMWHY_TEST_TORCHSHARP") or build_stand_in())
    folder.mkdir(parents=True, exist_ok=True)
    for path in library.iterdir():
        if path.suffix in (".dll", ".pdb"):
            shutil.copyfile(path, folder / path.name)
        elif ".so" in path.suffixes:
            (folder / path.name).unlink(missing_ok=True)
            (folder / path.name).symlink_to(path.resolve())

    sources = sorted(source.glob("*.cs")) if source.is_dir() else [source]
    compile_csharp(folder / "job.dll", f"-reference:{folder}/TorchSharp.dll", *flags, *sources)
    version = framework().name.removeprefix("net") + ".0"
    options = {
        "framework": {"name": "Microsoft.NETCore.App", "version": version},
        "configProperties": {"System.Globalization.Invariant": True},
    }
    (folder / "job.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    return [dotnet(), folder / "job.dll"]
