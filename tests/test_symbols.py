"""Native frames: inlined functions, and symbols that were moved to a debug file."""

import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import MIB, ROOT, functions_of, in_namespace, leaks, source_of

SOURCE = ROOT / "tests/programs/inlined.cpp"
# Stands in for the library through which elfutils asks servers, and notes any use of it.
DEBUGINFOD = """
#include <stdio.h>
void* debuginfod_begin(void) { fclose(fopen(MARK, "w")); return 0; }
int debuginfod_find_executable(void) { return -1; }
int debuginfod_find_debuginfo(void) { return -1; }
void debuginfod_end(void) {}
"""


def build(memwhy, *flags, compiler="g++"):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    program = memwhy.folder / "inlined"
    subprocess.run([compiler, "-std=c++20", "-O2", "-g", *flags, "-o", program, SOURCE], check=True)
    return program


def strip_into(program, debug_file, link=True):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, debug_file], check=True)
    links = [f"--add-gnu-debuglink={debug_file}"] if link else []
    subprocess.run(["objcopy", "--strip-all", *links, program], check=True)


def share_dwarf(program):
    if not shutil.which("dwz"):
        pytest.skip("dwz is not installed")
    shared, twin = program.with_name("shared.debug"), program.with_name("twin")
    shutil.copy(program, twin)
    subprocess.run(["dwz", "--multifile", shared, program, twin], check=True)
    return shared


def with_own_debug_folder(memwhy):
    if not Path("/usr/lib/debug").is_dir():
        pytest.skip("there is no /usr/lib/debug to mount over")
    return in_namespace("--mount", setup=f"mount --bind {memwhy.folder}/debug /usr/lib/debug")


def leak_of(memwhy, *command, **options):
    (finding,) = leaks(memwhy.diagnose(*command, **options))
    return finding


def assert_has_inlined_frames(finding):
    assert finding["site"]["function"] == "store::make_buffer"
    assert "std::malloc" in source_of(finding)
    (caller,) = (frame for frame in finding["stack"] if frame["function"] == "store::step")
    assert "= make_buffer()" in source_of({"site": caller})


def assert_has_only_symbols(finding):
    assert (finding["site"]["function"], finding["site"]["file"]) == ("store::step", None)


def assert_has_no_symbols(finding):
    assert re.fullmatch(r"inlined\+0x[0-9a-f]+", finding["site"]["function"])


@pytest.mark.parametrize("flags", ["-pie -fPIE", "-no-pie -gdwarf-4", "-flto -gz"])
def test_an_inlined_function_has_its_own_frame(memwhy, flags):
    assert_has_inlined_frames(leak_of(memwhy, build(memwhy, *flags.split()), "malloc"))


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_site_is_the_users_line_above_an_inlined_vector(memwhy, compiler):
    finding = leak_of(memwhy, build(memwhy, compiler=compiler), "vector")
    assert finding["site"]["function"] == "store::make_vector"
    assert "bytes->reserve" in source_of(finding)
    assert "std::vector::reserve" in functions_of(finding)


@pytest.mark.parametrize(("folder", "build_id"), [(".", "sha1"), (".debug", "none")])
def test_a_debug_file_is_found_by_its_link(memwhy, folder, build_id):
    program = build(memwhy, f"-Wl,--build-id={build_id}")
    strip_into(program, memwhy.folder / folder / "inlined.debug")
    assert_has_inlined_frames(leak_of(memwhy, program, "malloc"))


def test_a_debug_file_may_have_the_programs_own_name(memwhy):
    program = build(memwhy)
    strip_into(program, memwhy.folder / ".debug/inlined")
    assert_has_inlined_frames(leak_of(memwhy, program, "malloc"))


def test_a_debug_file_is_found_by_build_id_among_the_jobs_own_mounts(memwhy):
    program = build(memwhy, "-Wl,--build-id=0xab0123456789cdef")
    strip_into(program, memwhy.folder / "debug/.build-id/ab/0123456789cdef.debug", link=False)
    assert_has_inlined_frames(leak_of(memwhy, *with_own_debug_folder(memwhy), program, "malloc"))


def test_a_fifo_in_place_of_the_build_id_is_passed_over(memwhy):
    program = build(memwhy, "-Wl,--build-id=0xab0123456789cdef")
    strip_into(program, memwhy.folder / "inlined.debug")
    (memwhy.folder / "debug/.build-id/ab").mkdir(parents=True)
    os.mkfifo(memwhy.folder / "debug/.build-id/ab/0123456789cdef.debug")
    assert_has_inlined_frames(leak_of(memwhy, *with_own_debug_folder(memwhy), program, "malloc"))


def test_the_file_that_dwz_shares_is_read(memwhy):
    program = build(memwhy)
    share_dwarf(program)
    strip_into(program, memwhy.folder / "inlined.debug")
    assert_has_inlined_frames(leak_of(memwhy, program, "malloc"))


def test_a_fifo_in_place_of_the_shared_file_leaves_the_symbols(memwhy):
    program = build(memwhy)
    shared = share_dwarf(program)
    shared.unlink()
    os.mkfifo(shared)
    assert_has_only_symbols(leak_of(memwhy, program, "malloc"))


def test_dwarf_that_is_too_large_is_not_unpacked(memwhy):
    program, zeros = build(memwhy), memwhy.folder / "zeros"
    zeros.touch()
    os.truncate(zeros, 257 * MIB)
    subprocess.run(["objcopy", f"--add-section=.debug_macro={zeros}", program], check=True)
    subprocess.run(["objcopy", "--compress-debug-sections", program], check=True)
    assert_has_only_symbols(leak_of(memwhy, program, "malloc"))


@pytest.mark.parametrize(
    ("mib", "check"), [(0, assert_has_only_symbols), (257, assert_has_no_symbols)]
)
def test_packed_symbols_are_read_unless_they_are_too_large(memwhy, mib, check):
    program, symbols = build(memwhy, "-g0"), memwhy.folder / "symbols"
    strip_into(program, symbols, link=False)
    symbols.write_bytes(lzma.compress(symbols.read_bytes() + bytes(mib * MIB), preset=0))
    subprocess.run(["objcopy", f"--add-section=.gnu_debugdata={symbols}", program], check=True)
    check(leak_of(memwhy, program, "malloc"))


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_the_debug_file_of_another_build_is_refused(memwhy, build_id):
    debug_file, other = memwhy.folder / "inlined.debug", memwhy.folder / "other.debug"
    strip_into(build(memwhy, f"-Wl,--build-id={build_id}", "-O0"), other)
    program = build(memwhy, f"-Wl,--build-id={build_id}")
    strip_into(program, debug_file)
    other.replace(debug_file)
    assert_has_no_symbols(leak_of(memwhy, program, "malloc"))


def test_a_missing_debug_file_is_not_asked_of_debuginfod_or_waited_for(memwhy):
    program, debug_file = build(memwhy), memwhy.folder / "inlined.debug"
    strip_into(program, debug_file)
    debug_file.unlink()
    os.mkfifo(debug_file)
    mark, client = memwhy.folder / "asked", memwhy.folder / "libdebuginfod.so.1"
    source = memwhy.script(DEBUGINFOD, name="client.c")
    subprocess.run(["cc", "-shared", "-fPIC", f'-DMARK="{mark}"', "-o", client, source], check=True)
    env = {"LD_LIBRARY_PATH": str(memwhy.folder), "DEBUGINFOD_URLS": memwhy.folder.as_uri()}
    assert_has_no_symbols(leak_of(memwhy, program, "malloc", env=env))
    assert not mark.exists()


def test_a_deleted_program_keeps_its_lines(memwhy):
    if not next(Path("/proc/self/map_files").iterdir()).exists():
        pytest.skip("opening a deleted file through /proc needs privilege")
    program = build(memwhy)
    strip_into(program, memwhy.folder / "inlined.debug")
    assert_has_inlined_frames(leak_of(memwhy, program, "malloc", program))
