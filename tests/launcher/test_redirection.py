"""Which MPI a program loads, and what mpiexec refuses. These need no other MPI."""
import os

import pytest

from launching import assert_refused

# What a build of this program for each interface would hold.
RANKS = """
#include <stdio.h>
int MPI_Init(int*, char***), MPI_Comm_size(void*, int*), MPI_Finalize(void);
extern char ompi_mpi_comm_world[512];
int count_ranks(void) {
  int size = -1;
  MPI_Init(0, 0);
  MPI_Comm_size((void*)WORLD, &size);
  printf("size %d\\n", size);
  return MPI_Finalize();
}
"""
WORLDS = {"libmpi.so.12": "0x44000000", "libmpich.so.12": "0x44000000",
          "libmpi.so.40": "ompi_mpi_comm_world", "libmpi_abi.so.1": "0x101"}
OTHER_MPI = """
int MPI_Init() { return 0; } int MPI_Comm_size() { return 0; } int MPI_Finalize() { return 0; }
int MPIX_Novel() { return 0; } char ompi_mpi_comm_world[512], MPIR_novel[8];
"""
TWO_RANKS = (0, "size 2\n" * 2, "")


def outcome(done):
    return done.returncode, done.stdout, done.stderr


@pytest.fixture
def link(bulkhead, tmp_path):
    if bulkhead.sanitizers:
        pytest.skip("the programs are built without the sanitizers")

    def run_compiler(name, source, *flags):
        soname = ["-fPIC", "-shared", f"-Wl,-soname,{name}"] if ".so" in name else []
        done = bulkhead.run("cc", *soname, "-xc", "-", "-xnone", *flags, "-o", tmp_path / name,
                            "-Wl,--disable-new-dtags,-rpath,$ORIGIN", input=source)
        assert done.returncode == 0, done.stderr
        return tmp_path / name
    return run_compiler


@pytest.fixture
def build_for(link):
    """A program that reaches another MPI only through a library of its own, and by an RPATH."""
    def build(name, more=""):
        solver = link("libsolver.so", RANKS + more, f"-DWORLD={WORLDS.get(name, 0)}",
                      link(name, OTHER_MPI))
        return link("app", "int count_ranks(); int main(void) { return count_ranks(); }", solver)
    return build


def python_loading(*names):
    loads = "".join(f"last = ctypes.CDLL({str(name)!r}, ctypes.RTLD_GLOBAL); " for name in names)
    return ["/usr/bin/python3", "-Sc", f"import ctypes; {loads}last.count_ranks()"]


@pytest.mark.parametrize("library", WORLDS)
@pytest.mark.parametrize("way", ["directly", "env", "script", "dlopen"])
def test_a_program_of_another_mpi_is_one_job(bulkhead, build_for, tmp_path, library, way):
    app = build_for(library)
    assert bulkhead.run(app).stdout == "size -1\n"
    command = {"directly": [app], "env": ["env", "A=b", app], "script": ["sh", "-c", f"{app}; :"],
               "dlopen": python_loading(tmp_path / "libsolver.so")}[way]
    assert outcome(bulkhead.mpiexec("-n", 2, *command)) == TWO_RANKS


@pytest.mark.parametrize("library", WORLDS)
def test_the_other_mpi_need_not_be_installed(bulkhead, build_for, tmp_path, library):
    app = build_for(library)
    (tmp_path / library).unlink()
    for command in ([app], ["sh", "-c", app]):
        assert outcome(bulkhead.mpiexec("-n", 2, *command)) == TWO_RANKS


def test_open_mpis_inner_libraries_need_not_be_installed(bulkhead, link):
    theirs = [link(name, OTHER_MPI) for name in
              ("libmpi.so.40", "libopen-rte.so.40", "libopen-pal.so.40", "libopen-pal.so.80")]
    app = link("app", RANKS + "int main(void) { return count_ranks(); }",
               "-DWORLD=ompi_mpi_comm_world", "-Wl,--no-as-needed", *theirs)
    for library in theirs:
        library.unlink()
    for command in ([app], ["sh", "-c", app]):
        assert outcome(bulkhead.mpiexec("-n", 2, *command)) == TWO_RANKS


@pytest.mark.parametrize("library", WORLDS)
def test_a_linked_profiler_keeps_its_calls(bulkhead, link, library):
    mpi = link(library, OTHER_MPI + "int PMPI_Finalize() { return 0; }")
    profiler = link("libprofiler.so", "int puts(const char*), PMPI_Finalize(void); int "
                    'MPI_Finalize(void) { puts("profile"); return PMPI_Finalize(); }', mpi)
    app = link("app", RANKS + "int main(void) { return count_ranks(); }",
               f"-DWORLD={WORLDS[library]}", profiler, mpi)
    done = bulkhead.mpiexec("-n", 2, app)
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.splitlines()) == ["profile"] * 2 + ["size 2"] * 2


def test_a_serial_solver_keeps_its_stubs(bulkhead, link):
    """As sequential MUMPS has them, in a C program that loads no Fortran library of MPI."""
    stubs = link("libmpiseq.so", "void mpi_comm_size_(int* comm, int* size) { *size = 77; }")
    app = link("app", RANKS + "void mpi_comm_size_(int*, int*, int*); int main(void) { int size;"
               "mpi_comm_size_(&(int){9}, &size, &(int){0}); return size != 77 || count_ranks(); }",
               "-DWORLD=ompi_mpi_comm_world", link("libmpi.so.40", OTHER_MPI), stubs)
    assert outcome(bulkhead.mpiexec("-n", 2, app)) == TWO_RANKS


def test_an_mpi_that_is_opened_by_its_unversioned_name(bulkhead, build_for, tmp_path):
    build_for("libmpi.so.12")
    (tmp_path / "libmpi.so.12").rename(tmp_path / "libmpi.so.12.6.2")
    (tmp_path / "libmpi.so").symlink_to("libmpi.so.12.6.2")
    for name in ("libmpi.so", tmp_path / "libmpi.so"):
        done = bulkhead.mpiexec("-n", 2, "-x", f"LD_LIBRARY_PATH={tmp_path}",
                                *python_loading(name, tmp_path / "libsolver.so"))
        assert outcome(done) == TWO_RANKS


@pytest.mark.parametrize("abi, library", [("mpich", "libmpi.so.12"), ("ompi", "libmpi.so.40")])
def test_the_flag_and_the_command_win_over_an_rpath(bulkhead, build_for, abi, library):
    script = ["sh", "-c", build_for(library)]
    for way in (f"--{abi}-abi", bulkhead.prefix / f"bin/bulkhead-{abi}-abi"):
        assert outcome(bulkhead.mpiexec("-n", 2, "-x", "LD_AUDIT=", way, *script)) == TWO_RANKS
    assert bulkhead.mpiexec("-x", "LD_AUDIT=", *script).stdout == "size -1\n"


def test_what_a_program_shows_wins_over_the_flag(bulkhead, build_for):
    assert outcome(bulkhead.mpiexec("-n", 2, "--ompi-abi", build_for("libmpi.so.12"))) == TWO_RANKS


@pytest.mark.parametrize("library", ["libmpi.so.20", "libmpich.so.3", "libmpi_gnu_91.so.12"])
def test_a_library_that_no_front_end_has(bulkhead, build_for, library):
    app = build_for(library)
    for command in ([app], ["env", "A=b", "nice", "-n", 1, app]):
        assert_refused(bulkhead.mpiexec("-n", 2, *command), library, status=127)
    done = bulkhead.mpiexec("-n", 2, "sh", "-c", app)
    assert (done.returncode, done.stdout) == (127, "") and library in done.stderr
    assert bulkhead.mpiexec("test", "-x", app).returncode == 0


@pytest.mark.parametrize("libraries",
                         [["libmpi_mpifh.so.20"], ["libmpi.so.40", "libmpi_usempi.so.40"]])
def test_a_fortran_library_that_is_not_even_installed(bulkhead, link, libraries):
    files = [link(name, OTHER_MPI) for name in libraries]
    app = link("app", "int main(void) {}", "-Wl,--no-as-needed", *files)
    files[-1].unlink()
    assert_refused(bulkhead.mpiexec("-n", 2, app), libraries[-1], status=127)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can mount another cache")
def test_libraries_that_only_the_loaders_cache_finds(bulkhead, build_for, tmp_path):
    app = build_for("libmpi.so.12", "int MPIX_Novel(); int novel(void) { return MPIX_Novel(); }")
    (tmp_path / "bin").mkdir()
    app = app.rename(tmp_path / "bin/app")  # Away from the libraries, which its RPATH led to.
    script = '/sbin/ldconfig -iX -C "$0/cache" "$0" && mount -B "$0/cache" /etc/ld.so.cache && "$@"'
    done = bulkhead.run("unshare", "-m", "sh", "-c", script, tmp_path,
                        bulkhead.prefix / "bin/mpiexec", "-n", 2, app)
    assert_refused(done, "MPIX_Novel", status=127)


def test_a_function_that_no_front_end_has(bulkhead, build_for):
    app = build_for("libmpi.so.12", "int MPIX_Novel(); int novel(void) { return MPIX_Novel(); }")
    assert_refused(bulkhead.mpiexec("-n", 2, app), "MPIX_Novel", "libsolver.so", status=127)


def test_a_function_that_the_program_can_do_without(bulkhead, build_for):
    app = build_for("libmpi.so.12", "__attribute__((weak)) int MPIX_Novel();"
                                    "void* novel(void) { return MPIX_Novel; }")
    assert outcome(bulkhead.mpiexec("-n", 2, app)) == TWO_RANKS


def test_a_variable_that_no_front_end_has(bulkhead, link):
    app = link("app", "extern char MPIR_novel[8]; int main(void) { return MPIR_novel[0]; }",
               link("libmpi.so.12", OTHER_MPI))
    assert_refused(bulkhead.mpiexec("-n", 2, app), "MPIR_novel", status=127)


def test_a_function_of_open_mpis_inner_libraries(bulkhead, link):
    app = link("app", "int opal_progress(void); int main(void) { return opal_progress(); }",
               "-Wl,--no-as-needed", link("libmpi.so.40", OTHER_MPI),
               link("libopen-pal.so.40", "int opal_progress(void) { return 0; }"))
    assert_refused(bulkhead.mpiexec("-n", 2, app), "opal_progress", status=127)


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("bit", [0o4000, 0o2000])
def test_a_program_that_the_loader_would_not_redirect(bulkhead, build_for, bit):
    app = build_for("libmpi.so.40")
    os.chown(app, 1, 1)
    app.chmod(bit | 0o755)
    assert_refused(bulkhead.mpiexec("-n", 2, app), "set-user-id", status=127)


def test_a_program_with_another_mpi_inside(bulkhead, link):
    app = link("app", 'int puts(const char*); int main(void) { puts("MPII_Init_thread"); }', "-s")
    assert_refused(bulkhead.mpiexec("-n", 2, app), "statically", status=127)
    assert bulkhead.mpiexec(bulkhead.prefix / "bin/mpiexec", "--version").returncode == 0


@pytest.mark.parametrize("abi", ["mpich", "ompi"])
def test_the_command_refuses_clearly(bulkhead, abi):
    command = bulkhead.prefix / f"bin/bulkhead-{abi}-abi"
    assert bulkhead.run(command).returncode == 2
    done = bulkhead.run(command, "no-such-program")
    assert done.returncode == 127 and '"no-such-program"' in done.stderr


def test_the_auditor_brings_no_second_c_library(bulkhead):
    """valgrind reports falsely, and crashes, in a process that has two."""
    code = [line for line in bulkhead.mpiexec("cat", "/proc/self/maps").stdout.splitlines()
            if " r-xp " in line]
    assert sum("/redirect.so" in line for line in code) == 1
    assert sum("/libc.so" in line or "/libc-2" in line for line in code) == 1
