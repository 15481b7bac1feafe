"""What gets installed, what it needs, and how the source is layered."""

import json
import re
import shutil
import subprocess
import sys
import time

import pytest
from harness import COMMAND, LEAK, LIBRARIES, MIB, ROOT, in_namespace, leaks, status_of

OLDEST_GLIBC = ROOT / ".glibc-2.28/x86_64-conda-linux-gnu/sysroot/lib64"
OLD_PARTS_OF_LIBC = {"libdl.so.2", "libpthread.so.0"}
DOTNET_HOOK = "lib/memwhy/Memwhy.StartupHook.dll"
HOOKS = """malloc free calloc realloc posix_memalign aligned_alloc memalign valloc pvalloc
    mmap mmap64 munmap mremap execv execve execvp execvpe posix_spawn posix_spawnp dlclose
    __asan_default_options memwhy_mark memwhy_cell syscall _exit
    memwhy_dotnet_report memwhy_dotnet_list
    _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
    _ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"""
HEAP_HOOKS = """malloc free calloc realloc reallocarray posix_memalign aligned_alloc memalign valloc
    pvalloc free_sized free_aligned_sized malloc_usable_size malloc_trim unshare setns
    __asan_default_options memwhy_heap_next memwhy_heap_publish memwhy_heap_live"""
MAY_INCLUDE = {
    "common": [],
    "injected/cpython": ["common", "injected/interpose"],
    "injected/interpose": ["common"],
    "injected/dotnet": ["common", "injected/interpose"],
    "injected/heap": ["common", "injected/interpose"],
    "injected/probe": ["common", "injected/cpython", "injected/interpose"],
    "trace": [],
    "model": ["common", "trace"],
    "model/recording": ["trace", "model"],
    "collect": ["common", "trace", "model"],
    "analyze": ["common", "model"],
    "output": ["model", "analyze"],
    "supervise": ["common", "trace", "model", "model/recording", "collect", "analyze", "output"],
    "cli": ["trace", "model", "model/recording", "analyze", "output", "supervise"],
}


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def needed(path):
    return set(re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "--dynamic", path)))


def exported(name):
    symbols = output("nm", "--dynamic", "--defined-only", LIBRARIES / f"libmemwhy_{name}.so")
    return {line.split()[-1] for line in symbols.splitlines()}


def test_the_libraries_in_the_job_need_only_libc():
    libraries = list(LIBRARIES.glob("*.so"))
    assert libraries
    assert all(needed(library) - OLD_PARTS_OF_LIBC == {"libc.so.6"} for library in libraries)


def test_they_export_only_their_hooks():
    assert exported("probe") == set(HOOKS.split())
    assert exported("heap") == set(HEAP_HOOKS.split())
    assert all(re.match("_Z(nw|na|dl|da)", symbol) for symbol in exported("new"))


def test_the_command_needs_only_glibc():
    assert needed(COMMAND) <= {"libc.so.6", "libm.so.6", "ld-linux-x86-64.so.2"}


def on_oldest_glibc():
    """The words that run a command, and all that it starts, on glibc 2.28."""
    if not OLDEST_GLIBC.exists():
        pytest.skip("scripts/test installs glibc 2.28")
    loader = f"mount --bind {OLDEST_GLIBC}/ld-2.28.so /lib64/ld-linux-x86-64.so.2"
    start = f'{loader} && LD_LIBRARY_PATH={OLDEST_GLIBC} exec "$@"'
    return [*in_namespace("--mount"), "sh", "-c", start, "sh"]


def assert_diagnosed_on_oldest_glibc(memwhy, before, after):
    """conda-forge's Python runs on that glibc, as the system's may not."""
    job = """
        import os, threading
        print(os.confstr("CS_GNU_LIBC_VERSION"))
        threading.Thread(target=leak).start()
        """
    python = ROOT / ".pythons/3.14/bin/python3.14"
    run = ["run", "--heap", "steady", "--output", memwhy.recording, "--"]
    assert output(*before, *run, *after, python, memwhy.script(LEAK, job)) == "glibc 2.28\n"
    (finding,) = memwhy.report()["findings"]
    assert (finding["holder"], finding["site"]["function"]) == ("kept", "leak")
    assert any("library" in frame for frame in finding["stack"])


def test_the_probe_and_the_heap_work_on_the_oldest_glibc(memwhy):
    assert_diagnosed_on_oldest_glibc(memwhy, [COMMAND], on_oldest_glibc())


@pytest.mark.slow
def test_the_released_wheel_and_tarball_work_on_the_oldest_glibc(memwhy):
    old = on_oldest_glibc()
    output(ROOT / "scripts/build-wheel", memwhy.folder)
    (wheel,) = memwhy.folder.glob("memwhy-*-py3-none-manylinux_2_28_x86_64.whl")
    venv = memwhy.folder / "venv"
    output(sys.executable, "-m", "venv", venv)
    output(venv / "bin/pip", "install", "--no-index", wheel)
    output("tar", "xf", *memwhy.folder.glob("*.tar.gz"), cwd=memwhy.folder)
    for prefix in venv, *memwhy.folder.glob("memwhy-*-linux-x86_64"):
        assert (prefix / DOTNET_HOOK).is_file()
        assert list(prefix.rglob("bundled/LGPL-3"))
        assert "PATH" not in output("readelf", "--dynamic", prefix / "bin/memwhy")
        assert_diagnosed_on_oldest_glibc(memwhy, [*old, prefix / "bin/memwhy"], [])
        memwhy.recording.unlink()


def layer_of(path):
    return max((layer for layer in MAY_INCLUDE if path.startswith(f"{layer}/")), key=len)


def test_a_layer_includes_only_those_below_it():
    for path in (ROOT / "src").rglob("*.*"):
        layer = layer_of(str(path.relative_to(ROOT / "src")))
        included = set(map(layer_of, re.findall(r'#include "(\w+/.*)"', path.read_text())))
        assert included <= {layer, *MAY_INCLUDE[layer]}, path


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_installs_a_working_memwhy(memwhy, source):
    venv = memwhy.folder / "my venv"
    output(sys.executable, "-m", "venv", venv)
    if source == "wheel":
        output(sys.executable, "-m", "build", "--wheel", "--outdir", memwhy.folder, ROOT)
        (wheel,) = memwhy.folder.glob("memwhy-*-py3-none-*.whl")
        output(venv / "bin/pip", "install", "--no-index", wheel)
    else:
        output(venv / "bin/pip", "install", f"git+file://{ROOT}")
    assert (venv / DOTNET_HOOK).is_file()
    assert list(venv.rglob("memwhy-*.dist-info/licenses/bundled/LGPL-3"))

    job = memwhy.script(LEAK, "leak(); import sys; print(sys.prefix)")
    run = [venv / "bin/memwhy", "run", "--output", "job.memwhy", job]
    assert output(*run, cwd=memwhy.folder, env={}) == f"{venv}\n"
    report = [venv / "bin/python", "-m", "memwhy", "report", "job.memwhy", "--json"]
    assert json.loads(output(*report, cwd=memwhy.folder))["findings"][0]["holder"] == "kept"


def configure_hook(folder, *compilers):
    """Configures the hook alone, as on a machine that has only these C# compilers."""
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(hook LANGUAGES NONE)
        set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "{(folder / DOTNET_HOOK).parent}")
        include("{ROOT}/cmake/dotnet.cmake")
    """)
    programs = folder / "programs"
    programs.mkdir()
    for name in ("cmake", "ninja", *compilers):
        (programs / name).symlink_to(shutil.which(name) or pytest.skip(f"no {name} is on PATH"))
    options = ["-G", "Ninja", "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF"]
    command = [shutil.which("cmake"), "-S", folder, "-B", folder / "build", *options]
    return subprocess.run(command, env={"PATH": programs}, capture_output=True, text=True)


def test_with_no_csharp_compiler_the_build_stops_and_says_what_to_install(tmp_path):
    done = configure_hook(tmp_path)
    message = " ".join(done.stderr.split())
    assert done.returncode != 0
    assert all(words in message for words in ("No C# compiler", "mono-mcs", ".NET SDK"))


@pytest.fixture(scope="module")
def built_with_mcs(tmp_path_factory):
    """A copy of the command, whose hook was built with no .NET SDK."""
    folder = tmp_path_factory.mktemp("mcs")
    done = configure_hook(folder, "mcs")
    assert done.returncode == 0, done.stderr
    shutil.copytree(LIBRARIES, folder / "lib/memwhy", ignore=shutil.ignore_patterns("*.dll"))
    subprocess.run(["cmake", "--build", folder / "build"], check=True)
    (folder / "bin").mkdir()
    return shutil.copy(COMMAND, folder / "bin")


@pytest.fixture(scope="module")
def undisposed(tmp_path_factory):
    """A .NET job that leaves 450 MiB to its finalizers."""
    if not shutil.which("dotnet"):
        pytest.skip("no .NET SDK is on PATH")
    folder = tmp_path_factory.mktemp("undisposed")
    source = shutil.copytree(ROOT / "tests/cases/causes/undisposed", folder / "source")
    options = ["-c", "Release", "-o", folder / "built", "--disable-build-servers"]
    subprocess.run(["dotnet", "build", source, *options], check=True)
    return ["dotnet", folder / "built/job.dll"]


def test_the_hook_that_mcs_builds_serves_a_diagnosis(memwhy, built_with_mcs, undisposed):
    output(built_with_mcs, "run", "--output", memwhy.recording, *undisposed)
    assert [finding["cause"] for finding in leaks(memwhy.report())] == ["undisposed"]


def test_the_hook_that_mcs_builds_forces_collections(built_with_mcs, undisposed):
    peaks = []
    with subprocess.Popen([built_with_mcs, "exec", "--force-gc", *undisposed]) as job:
        while job.poll() is None:
            # A process that has just ended has no such line.
            peaks.append(int(status_of(job.pid).get("VmHWM", "0 kB").split()[0]) * 1024)
            time.sleep(0.05)
    assert job.returncode == 0
    assert 32 * MIB < max(peaks) < 300 * MIB
