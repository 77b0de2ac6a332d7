"""mpif.h and the modules mpi and mpi_f08."""
import re

import pytest

from harness import ROOT, TESTS


@pytest.fixture
def build(bulkhead, tmp_path):
    if not (bulkhead.prefix / "bin/mpifort").exists():
        pytest.skip("Bulkhead was built without gfortran")

    def build(source, *c_sources, flags=()):
        sanitize = [f"-fsanitize={bulkhead.sanitizers}"] * bool(bulkhead.sanitizers)
        objects = [tmp_path / f"{index}.o" for index in range(len(c_sources))]
        for c_source, made in zip(c_sources, objects):
            done = bulkhead.run(bulkhead.prefix / "bin/mpicc", "-c", TESTS / c_source, "-o", made)
            assert done.returncode == 0, done.stderr
        done = bulkhead.run(bulkhead.prefix / "bin/mpifort", *sanitize, *flags, "-J", tmp_path,
                            TESTS / source, *objects, "-o", tmp_path / "program")
        # Not even a warning, such as the linker's about the size of a common block.
        assert (done.returncode, done.stderr) == (0, "")
        return tmp_path / "program"
    return build


def run(bulkhead, program, *flags):
    flags = flags or ("-n", 2)
    done = bulkhead.mpiexec("--timeout", 60, "--wdir", program.parent, *flags, program)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("source", ["use_mpi.f90", "use_mpi_f08.f90"])
def test_program(bulkhead, build, source):
    run(bulkhead, build(f"fortran/{source}"))


@pytest.mark.parametrize("interface, kind, builds", [
    ("include 'mpif.h'", 4, True), ("use mpi", 4, True), ("use mpi", 8, False)])
def test_buffers_may_have_any_type_and_counts_may_not(bulkhead, build, tmp_path, interface, kind,
                                                      builds):
    calls = [f"call MPI_Bcast({name}, 1_{kind}, MPI_BYTE, 0, MPI_COMM_SELF, i)" for name in "ix"]
    (tmp_path / "mixed.f90").write_text("\n".join([interface, *calls, "end\n"]))
    done = bulkhead.run(bulkhead.prefix / "bin/mpifort", "-fsyntax-only", tmp_path / "mixed.f90")
    assert (done.returncode == 0) == builds, done.stderr


def test_array_sections(bulkhead, build):
    done = run(bulkhead, build("fortran/sections.f90", flags=["-O1"]))
    assert "MPI_Send: the count and the datatype reach outside the array section" in done.stderr


def test_attributes_callbacks_and_spawn(bulkhead, build):
    run(bulkhead, build("fortran/callbacks.f90", "fortran/attributes.c"))


def test_a_c_profiler_sees_fortran_calls(bulkhead, build):
    done = run(bulkhead, build("fortran/fixed_form.f", "environment/profiler.c"))
    assert sorted(done.stdout.splitlines()) == ["saw MPI_Allreduce"] * 2 + ["saw MPI_Comm_rank"] * 2


def test_a_profiler_in_both_languages_sees_each_call_once(bulkhead, build):
    done = run(bulkhead, build("fortran/profiled.f90", "environment/profiler.c"), "-n", 1)
    assert sorted(done.stdout.splitlines()) == [
        "saw MPI_Comm_rank in Fortran", "saw MPI_Irecv in Fortran of 3", "saw MPI_Send"]


def test_the_example_survives_a_kill(bulkhead, build):
    program = build(ROOT / "examples/rod.f90", flags=["-O2", "-Wall", "-std=f2018"])
    plain = run(bulkhead, program, "-n", 2).stdout
    assert re.fullmatch(r"checksum [1-9]\d+\n", plain)
    killed = run(bulkhead, program, "-n", 5, "--inject", "kill:rank=2,call=MPI_Sendrecv,nth=500")
    assert killed.stdout == "resuming from step 200\n" + plain


def test_the_sweep_finds_fortran_source_lines(bulkhead, build):
    source = ROOT / "examples/rod.f90"
    done = bulkhead.run(bulkhead.prefix / "bin/bulkhead-sweep", "-n", 3, "--calls", "MPI_Reduce",
                        build(source, flags=["-g"]))
    line = source.read_text().partition("call MPI_Reduce")[0].count("\n") + 1
    assert f"rod.f90:{line} " in done.stdout, done.stdout + done.stderr


def test_the_library_has_every_procedure_of_the_modules(bulkhead, build):
    listing = bulkhead.run("nm", "-D", "--defined-only", bulkhead.prefix / "lib/libmpifort_abi.so")
    exported = {line.split()[-1] for line in listing.stdout.splitlines()}
    header = (bulkhead.prefix / "include/mpi.h").read_text()
    c_only = r"_T_|_c$|int$|_c2f|2c$"
    calls = {name.lower() for name in re.findall(r"^\w+ (P?MPIX?_\w+)\(", header, re.M)
             if not re.search(c_only, name)}
    assert len(calls) > 800
    assert {name for name in calls if name + "_" not in exported} == set()


INTERFACES = {"mpif.h": "implicit none\ninclude 'mpif.h'\ninteger :: comm",
              "mpi": "use mpi\nimplicit none\ninteger :: comm",
              "mpi_f08": "use mpi_f08\nimplicit none\ntype(MPI_Comm) :: comm"}


def with_interface(folder, interface, buffer="cloud%x"):
    (folder / "interface.inc").write_text(INTERFACES[interface] + "\n")
    (folder / "more.inc").write_text(
        f"call MPIX_Recovery_protect(comm, 9, {buffer}, 3, MPI_INTEGER, code)\n")
    return ["-I", folder]


@pytest.mark.parametrize("interface", INTERFACES)
def test_protected_sections_are_restored(bulkhead, build, tmp_path, interface):
    flags = with_interface(tmp_path, interface)
    run(bulkhead, build("fortran/protect.f90", flags=["-O1", *flags]))


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("buffer", ["cloud%x + 1", "line([1, 4, 5])"])
def test_an_expression_cannot_be_protected(bulkhead, build, tmp_path, interface, buffer):
    done = bulkhead.run(bulkhead.prefix / "bin/mpifort", "-fsyntax-only",
                        *with_interface(tmp_path, interface, buffer), TESTS / "fortran/protect.f90")
    assert done.returncode != 0 and "more.inc:1" in done.stderr


def test_protect_is_refused_where_it_cannot_see_a_temporary(bulkhead, build, tmp_path):
    flags = with_interface(tmp_path, "mpif.h")
    done = bulkhead.run(bulkhead.prefix / "bin/mpifort", "-std=f2008", *flags,
                        TESTS / "fortran/protect.f90", "-o", tmp_path / "old")
    assert done.returncode == 0, done.stderr
    done = bulkhead.mpiexec(tmp_path / "old")
    assert done.returncode != 0 and "may be a temporary copy" in done.stderr


@pytest.mark.parametrize("interface, flag, builds", [
    ("include 'mpif.h'", "-fdefault-integer-8", False),
    ("include 'mpif.h'", "-finteger-4-integer-8", False),
    ("use mpi", "-fdefault-integer-8", False), ("use mpi_f08", "-fdefault-integer-8", False),
    ("include 'mpif.h'", "-std=f95", True), ("include 'mpif.h'", "-Wall", True)])
@pytest.mark.parametrize("suffix", ["f", "f90"])
def test_8_byte_integers_never_reach_the_library(bulkhead, build, tmp_path, interface, flag, builds,
                                                 suffix):
    source = tmp_path / f"rank.{suffix}"
    lines = [interface, "call MPI_Comm_rank(MPI_COMM_WORLD, me, i)", "end"]
    source.write_text("".join(f"      {line}\n" for line in lines))
    done = bulkhead.run(bulkhead.prefix / "bin/mpifort", "-fsyntax-only", "-Werror", flag, source)
    assert (done.returncode == 0) == builds, done.stderr


@pytest.mark.parametrize("interface", ["use mpi_f08\ntype(MPI_Request) :: request",
                                       "use mpi\ninteger :: request"], ids=["mpi_f08", "mpi"])
def test_recovery_run(bulkhead, build, tmp_path, interface):
    (tmp_path / "interface.inc").write_text(interface + "\n")
    source = (TESTS / "fortran/run.f90").read_text()
    # Only mpi_f08 takes a section in a nonblocking call.
    (tmp_path / "run.f90").write_text(source if "f08" in interface else source.replace("(::2)", ""))
    run(bulkhead, build(tmp_path / "run.f90", flags=["-O", "-I", tmp_path]))
