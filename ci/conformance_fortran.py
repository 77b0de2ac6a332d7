"""What the Fortran tests of MPICH's suite need besides their sources. Part of ci/conformance."""

import hashlib
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

DIRECTORIES = ["f77", "f90", "f08"]
SUBSTITUTIONS = {
    "f77dir": "f77", "f90dir": "f90", "F77SPAWNARGTEST": "", "F03SPAWNARGTEST": "",
    "ALLOCMEMF": "allocmemf 1", "ALLOCMEMFC": "allocmemf90 1",
}
# What the suite's configure script would choose for gfortran.
FLAGS = ["-O0", "-w", "-fcray-pointer", "-fallow-argument-mismatch", "-fallow-invalid-boz"]
C_FLAGS = ["-DF77_NAME_LOWER_USCORE"]


def language_of(test: str) -> str:
    return next((part for part in Path(test).parts if part in DIRECTORIES), "")


def extension(language: str) -> str:
    return ".f" if language == "f77" else ".f90"


def generate_sources(suite: Path) -> None:
    done = suite / "fortran-sources.done"
    if done.exists():
        return
    for template in [*suite.glob("f77/*/*.h.in"), *suite.glob("errors/f77/*/*.h.in")]:
        template.with_suffix("").write_text(
            re.sub("@F77_MPI_(ADDRESS|OFFSET)@", "integer*8", template.read_text()))
    for makefile in suite.glob("f08/*/Makefile.am"):
        for source, copy in re.findall(r"^\tcp \$\(srcdir\)/(\S+) (\S+)$", makefile.read_text(),
                                       re.M):
            shutil.copy(makefile.parent / source, makefile.with_name(copy))
    # Its makefile derives the templates of f90 from those of f77.
    rules = re.findall(r"^\$\(srcdir\)/ioharness\..*\n(?:\t.*\n)+",
                       (suite / "f90/io/Makefile.am").read_text(), re.M)
    subprocess.run(["make", "-s", "-f-", "srcdir=.", "ioharness.defn", "ioharness.tlt"],
                   cwd=suite / "f90/io", input="".join(rules), text=True, check=True)
    for language in DIRECTORIES:
        merge = (suite / "maint/testmerge.in").read_text().replace("@PERL@", "perl")
        subprocess.run(["perl", "-", f"-defn={suite}/maint/common.defn", "ioharness.defn",
                        "ioharness.tlt"], cwd=suite / language / "io", input=merge, text=True,
                       check=True, capture_output=True)
    done.touch()


def digest(suite: Path, prefix: Path) -> str:
    """Unlike the C binaries, these depend on the installation's declarations."""
    files = sorted([*prefix.glob("include/*.mod"), *prefix.glob("include/mpif.h"),
                    *suite.glob("util/mtest_f*.f"), *suite.glob("util/mtest_f*.f90")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def build(suite: Path, prefix: Path, test: str, sources: list[Path], c_compiler: list[str],
          binary: Path, shared: Path) -> str:
    """Returns the compiler's output if it fails. `shared` is the language's support object."""
    compiler = [str(prefix / "bin/mpifort"), *FLAGS, f"-I{suite}/f77/attr",
                f"-I{(suite / test).parent}"]
    with tempfile.TemporaryDirectory(prefix="conformance-") as folder:  # For module files.
        commands = [[*c_compiler, *C_FLAGS, "-c", str(source)] for source in sources
                    if source.suffix == ".c"]
        inputs = [f"{path.stem}.o" if path.suffix == ".c" else str(path) for path in sources]
        commands.append([*compiler, "-o", str(binary), *inputs, str(shared)])
        for command in commands:
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True,
                                    errors="replace", check=False)
            if result.returncode:
                return result.stderr
    return ""


def build_support(suite: Path, prefix: Path, language: str, output: Path) -> Path:
    shared = output / f"mtest_{language}.o"
    if not shared.exists():
        output.mkdir(parents=True, exist_ok=True)
        subprocess.run([prefix / "bin/mpifort", *FLAGS, "-c",
                        suite / f"util/mtest_{language}{extension(language)}"],
                       cwd=output, check=True)
    return shared
