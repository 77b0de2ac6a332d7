"""Which MPI a program loads, and what mpiexec says about it. These need no other MPI."""
import pytest

# What an MPICH build of this program would hold.
RANKS = """
#include <stdio.h>
int MPI_Init(int*, char***), MPI_Comm_size(int, int*), MPI_Finalize(void);
int count_ranks(void) {
  int size = -1;
  MPI_Init(0, 0);
  MPI_Comm_size(0x44000000, &size);
  printf("size %d\\n", size);
  return MPI_Finalize();
}
"""
OTHER_MPI = "int MPI_Init() { return 0; } int MPI_Comm_size() { return 0; } " \
            "int MPI_Finalize() { return 0; }"


@pytest.fixture
def build_for(bulkhead, tmp_path):
    """A program that reaches another MPI only through a library of its own, and by an RPATH."""
    def link(name, source, *flags):
        done = bulkhead.run("cc", "-fPIC", "-xc", "-", "-xnone", *flags, "-o", tmp_path / name,
                            "-Wl,--disable-new-dtags,-rpath,$ORIGIN", input=source)
        assert done.returncode == 0, done.stderr
        return tmp_path / name

    def build(name):
        mpi = link(name, OTHER_MPI, "-shared", f"-Wl,-soname,{name}")
        solver = link("libsolver.so", RANKS, "-shared", "-Wl,-soname,libsolver.so", mpi)
        return link("app", "int count_ranks(); int main(void) { return count_ranks(); }", solver)
    return build


@pytest.mark.parametrize("library", ["libmpi.so.12", "libmpich.so.12"])
def test_the_front_end_wins_over_an_rpath(bulkhead, build_for, library):
    app = build_for(library)
    for command in (["--mpich-abi", app], [bulkhead.prefix / "bin/bulkhead-mpich-abi", app]):
        done = bulkhead.mpiexec("-n", 2, *command)
        assert (done.returncode, done.stdout, done.stderr) == (0, "size 2\n" * 2, "")

    done = bulkhead.mpiexec(app, env={"LD_LIBRARY_PATH": f"{bulkhead.prefix}/lib/mpich-abi"})
    assert done.stdout == "size -1\n" and "Add --mpich-abi" in done.stderr


@pytest.mark.parametrize("library, hint", [("libmpi.so.40", "built for Open MPI"),
                                           ("libmpi_abi.so.1", "-x LD_PRELOAD=")])
def test_hint_for_an_indirect_need(bulkhead, build_for, library, hint):
    assert hint in bulkhead.mpiexec(build_for(library)).stderr


def test_the_command_refuses_clearly(bulkhead):
    command = bulkhead.prefix / "bin/bulkhead-mpich-abi"
    assert bulkhead.run(command).returncode == 2
    done = bulkhead.run(command, "no-such-program")
    assert done.returncode == 127 and '"no-such-program"' in done.stderr
