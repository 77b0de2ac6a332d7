"""The headers and the library's symbols, also against MPICH's copy of the standard ABI."""
import re
import tomllib

import pytest

from harness import ROOT
from peers import mpich_prefix

GREETING = ROOT / "tests/environment/greeting.c"
EXPECTED = "Bulkhead: sum 3, 3 from 1 with tag 5\n"


def declared_in(header):
    return set(re.findall(r"^\w+ (P?MPIX?_\w+)\((?!.*typedef)", header.read_text(), re.MULTILINE))


@pytest.mark.parametrize("header", ["mpi.h", "mpi-ext.h", "shmem.h"])
def test_a_header_brings_stddef(bulkhead, header):
    done = bulkhead.run(bulkhead.prefix / "bin/mpicc", "-fsyntax-only", "-xc", "-",
                        input=f"#include <{header}>\nsize_t* a = NULL; ptrdiff_t b;\n")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("language", [["mpicc", "-std=c99"], ["mpicxx", "-xc++", "-std=c++11"]])
def test_the_headers_are_strictly_valid(bulkhead, language):
    done = bulkhead.run(bulkhead.prefix / "bin" / language[0], *language[1:], "-pedantic", "-Wall",
                        "-Wextra", "-Werror", "-fsyntax-only", "-include", "mpi-ext.h", GREETING)
    assert done.returncode == 0, done.stderr


def test_the_library_exports_what_mpi_h_declares_and_nothing_private(bulkhead):
    listing = bulkhead.run("nm", "-D", "--defined-only", bulkhead.prefix / "lib/libmpi_abi.so.1")
    exported = {line.split()[-1] for line in listing.stdout.splitlines()}
    declared = declared_in(bulkhead.prefix / "include/mpi.h")
    assert {name for name in exported if re.match("P?MPIX?_", name)} == declared
    assert {"P" + name for name in declared if name.startswith("MPI")} <= declared
    other_headers = "".join(path.read_text() for path in (bulkhead.prefix / "include").glob("*.h"))
    public_words = set(re.findall(r"\w+", other_headers))
    exported.remove("bulkhead_fortran_mailbox")  # For the Fortran libraries.
    exported.remove("bulkhead_services")  # For the front ends.
    assert {name for name in exported - public_words if not re.match("p?shmem", name)} == set()


def test_a_profiler_sees_each_call_once_and_no_internal_one(bulkhead):
    done = bulkhead.mpiexec("-n", 2, bulkhead.compile(GREETING, GREETING.with_name("profiler.c")))
    seen = ["saw MPI_Allreduce\n", "saw MPI_Comm_rank\n"] * 2
    assert sorted(done.stdout.splitlines(keepends=True)) == sorted([EXPECTED, *seen])


def test_constants_and_prototypes_equal_mpichs(bulkhead, tmp_path):
    theirs = mpich_prefix() / "include/mpi_abi.h"
    their_words = set(re.findall(r"\w+", theirs.read_text()))
    subjects = tomllib.loads((ROOT / "include/constants.toml").read_text())
    del subjects["Fault tolerance"], subjects["Removed by MPI 3.0, and no part of the standard ABI"]
    del subjects["Half precision, which is no part of the standard ABI"], subjects["GPU buffers"]
    checks = [f'_Static_assert((intptr_t){name} == {value}, "{name}");'
              for types in subjects.values() for values in types.values()
              for name, value in values.items()]
    # A second declaration with other types does not compile.
    ours = (bulkhead.prefix / "include/mpi.h").read_text()
    checks += [match[0] for match in re.finditer(r"^\w+ (MPI_\w+)\([^;]*;", ours, re.MULTILINE)
               if match[1] in their_words]
    (tmp_path / "both.c").write_text(f'#include "{theirs}"\n' + "\n".join(checks))
    done = bulkhead.run("cc", "-fsyntax-only", tmp_path / "both.c")
    assert done.returncode == 0, re.findall("error.*", done.stderr)


def test_a_program_from_mpichs_abi_wrapper_runs_unchanged(bulkhead, tmp_path):
    if bulkhead.sanitizers:
        pytest.skip("the program is built without the sanitizers")
    built = bulkhead.run(mpich_prefix() / "bin/mpicc_abi", GREETING, "-o", tmp_path / "greeting",
                         env={"MPICH_CC": "cc"})
    assert built.returncode == 0, built.stderr
    # The wrapper records MPICH's own folder as an RPATH, which only a preload overrides.
    done = bulkhead.mpiexec("-n", 2, "-x", f"LD_PRELOAD={bulkhead.prefix}/lib/libmpi_abi.so.1",
                            tmp_path / "greeting")
    assert (done.returncode, done.stdout) == (0, EXPECTED), done.stderr
