"""Builds and runs programs against an installed Bulkhead."""
import fcntl
import hashlib
import os
import signal
import subprocess
import tomllib
from pathlib import Path

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
TIME_LIMIT = 120 * int(os.environ.get("TEST_SLOWNESS", 1))
# Set it to 1 to fail every allocation in turn.
STRIDE = int(os.environ.get("TEST_ALLOCATION_STRIDE", 7))
TRANSPORT_ENV = tomllib.loads((TESTS / "transports.toml").read_text())
OWN_NAMESPACES = ("-DTEST_OWN_NAMESPACES", "-x", "c", TESTS / "own_namespaces.c", "-x", "none",
                  *(f"-Wl,--wrap={call}" for call in "kill getpid getppid fopen opendir".split()))


class Bulkhead:
    def __init__(self, build, transport, seed):
        self.build = build
        self.prefix = build / "prefix"
        self.transport = transport
        self.seed = seed
        self.sanitizers = os.environ.get("TEST_SANITIZERS", "")
        # Matching leaks.supp against function names would have each rank read all debug symbols.
        self.env = {"ASAN_OPTIONS": "symbolize=0", **os.environ, "TEST_SEED": str(seed),
                    **TRANSPORT_ENV[transport],
                    "LSAN_OPTIONS": f"suppressions={TESTS}/leaks.supp:print_suppressions=0"}

    def compile(self, source, *flags):
        """Gives the program's path. It is rebuilt only when its source or a header is newer."""
        source = Path(source) if Path(source).is_absolute() else ROOT / source
        key = hashlib.sha1(repr((str(source), flags)).encode()).hexdigest()[:8]
        program = self.build / "test-programs" / key / source.stem
        program.parent.mkdir(parents=True, exist_ok=True)
        # A second worker's build would replace a program that runs, and may spawn itself.
        with open(program.parent / ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return self.build_if_stale(program, source, flags)

    def build_if_stale(self, program, source, flags):
        inputs = [source, *TESTS.glob("*.[ch]"), *source.parent.glob("*.h*"),
                  *(flag for flag in flags if isinstance(flag, Path)),
                  *(self.prefix / "include").glob("*.h")]
        if program.exists() and program.stat().st_mtime > max(p.stat().st_mtime for p in inputs):
            return program
        wrapper = self.prefix / "bin" / ("mpicc" if source.suffix == ".c" else "mpicxx")
        sanitize = [f"-fsanitize={self.sanitizers}"] if self.sanitizers else []
        if "address" in self.sanitizers:
            sanitize += [TESTS / "pmix_leaks.c", "-Wl,--export-dynamic-symbol=__vasprintf_chk"]
        fresh = program.with_suffix(".new")  # An interrupted build leaves no program.
        done = self.run(wrapper, "-g", "-Wall", "-Wextra", "-Werror", "-pthread", f"-I{TESTS}",
                        *sanitize, source, *flags, "-o", fresh, "-lm")
        assert done.returncode == 0, done.stderr
        return fresh.replace(program)

    def run(self, *command, env=None, timeout=TIME_LIMIT, input=None, **options):
        """Like subprocess.run, with text captured. A hang fails the test and leaves no process."""
        command = [str(word) for word in command]
        with subprocess.Popen(
                command, env={**self.env, **(env or {})}, text=True, errors="replace",
                stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True,
                **options) as process:
            try:
                out, err = process.communicate(input, timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                out, err = process.communicate()
                raise AssertionError(
                    f"no end after {timeout} s, seed {self.seed}: {command}\n{out}{err}") from None
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def has_namespaces(self):
        done = self.run("unshare", "--map-current-user", "-pf", "--mount-proc", "true")
        return done.returncode == 0

    def mpiexec(self, *arguments, **options):
        return self.run(self.prefix / "bin/mpiexec", *arguments, **options)
