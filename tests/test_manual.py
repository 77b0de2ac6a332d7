"""The installed man pages cover the commands, their flags and Bulkhead's own calls."""
import re


def test_every_command_and_own_call_has_a_page(bulkhead):
    commands = [path.name for path in (bulkhead.prefix / "bin").iterdir()]
    headers = "".join((bulkhead.prefix / "include" / name).read_text()
                      for name in ("mpi.h", "shmemx.h"))
    calls = set(re.findall(r"^\w+ (MPIX_\w+|shmemx_\w+)\(", headers, re.MULTILINE))
    assert len(calls) > 25
    pages = [f"man1/{name}.1" for name in commands] + [f"man3/{name}.3" for name in calls]
    assert [page for page in pages if not (bulkhead.prefix / "share/man" / page).exists()] == []


def test_the_page_of_mpiexec_has_each_flag(bulkhead):
    page = (bulkhead.prefix / "share/man/man1/mpiexec.1").read_text().replace("\\-", "-")
    flags = re.findall(r"^  -(-?[\w-]+)", bulkhead.mpiexec("--help").stdout, re.MULTILINE)
    assert len(flags) > 20
    assert [flag for flag in flags if f"-{flag.lstrip('-')}" not in page] == []


def test_the_formatter_has_no_complaint(bulkhead):
    pages = [page for page in (bulkhead.prefix / "share/man").glob("*/*")
             if not page.read_text().startswith(".so ")]
    done = bulkhead.run("groff", "-man", "-Tutf8", "-z", "-ww", "-Wbreak", *pages)
    assert (done.returncode, done.stderr) == (0, "")
