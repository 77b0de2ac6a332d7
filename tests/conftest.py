"""Collects the tests.

A C or C++ file with lines `// run: [VAR=value] MPIEXEC-FLAGS [-- ARGUMENTS]` is one test a line,
which passes when mpiexec gives 0, or TEST_STATUS; `// run, unless sanitized:` is for limits on
address space. The rest are ordinary pytest files.
"""
import random
import re
import shlex
import os
from pathlib import Path

import pytest

import gpu_runs
from harness import OWN_NAMESPACES, ROOT, TIME_LIMIT, TRANSPORT_ENV, Bulkhead

RUN_LINE = re.compile(r"^// run(, unless sanitized)?: (.*)$", re.MULTILINE)


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=ROOT / "build",
                     help="a build folder, installed in its subfolder 'prefix'")
    parser.addoption("--transport", choices=sorted(TRANSPORT_ENV), default="shm")
    parser.addoption("--programs-only", action="store_true",
                     help="only the programs with run lines")
    parser.addoption("--own-namespaces", action="store_true",
                     help="give each rank of those programs user, pid and mount namespaces")
    parser.addoption("--gpu", choices=["stand-in", "real"],
                     help="only the tests of GPU buffers, which otherwise do not run")
    parser.addoption("--compile-only", action="store_true",
                     help="build those programs, for a run on a slower machine")


def pytest_configure(config):
    # Through the environment, parallel workers get the same one.
    seed = int(os.environ.setdefault("TEST_SEED", str(random.randrange(1, 2**30))))
    config.bulkhead = Bulkhead(config.getoption("build").resolve(), config.getoption("transport"),
                               seed)


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(f"TEST_SEED={config.bulkhead.seed}")


def pytest_collect_file(file_path, parent):
    if file_path.suffix in (".c", ".cpp") and RUN_LINE.search(file_path.read_text()):
        return Program.from_parent(parent, path=file_path)
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("gpu"):
        items[:] = [item for item in items
                    if item.path.parent == gpu_runs.GPU or item.path in gpu_runs.MIRRORED]
    else:
        items[:] = [item for item in items if item.path.parent != gpu_runs.GPU]
    if config.getoption("programs_only"):
        items[:] = [item for item in items if isinstance(item, Run)]


@pytest.fixture(scope="session")
def bulkhead(pytestconfig):
    return pytestconfig.bulkhead


class Program(pytest.File):
    def collect(self):
        for condition, line in RUN_LINE.findall(self.path.read_text()):
            run = Run.from_parent(self, name=line)
            if condition and self.config.bulkhead.sanitizers:
                run.add_marker(pytest.mark.skip("AddressSanitizer's heap dies under RLIMIT_AS"))
            yield run


class Run(pytest.Item):
    def runtest(self):
        bulkhead = self.config.bulkhead
        if self.config.getoption("compile_only"):
            bulkhead.compile(self.path)
            return
        words = shlex.split(self.name)
        env = {}
        while re.match(r"\w+=", words[0]):
            env.update([words.pop(0).split("=", 1)])
        end = words.index("--") if "--" in words else len(words)
        flags = OWN_NAMESPACES if self.config.getoption("own_namespaces") else ()
        if driver := self.config.getoption("gpu"):
            env |= gpu_runs.driver_env(bulkhead, driver)
            flags = gpu_runs.mirror_flags(bulkhead) if self.path in gpu_runs.MIRRORED else []
        done = bulkhead.mpiexec("--timeout", TIME_LIMIT - 10, *words[:end],
                                bulkhead.compile(self.path, *flags), *words[end + 1:], env=env)
        if done.returncode == 77 and (reason := re.search("skipped: (.*)", done.stderr)):
            pytest.skip(reason[1])
        # An earlier abort's code would hide that of a failed check.
        expected = int(env.get("TEST_STATUS", 0))
        assert done.returncode == expected and "check failed" not in done.stderr, (
            f"status {done.returncode}, TEST_SEED={bulkhead.seed}: {shlex.join(done.args)}\n"
            f"{done.stdout[-3000:]}{done.stderr[-6000:]}")

    def repr_failure(self, excinfo):
        return str(excinfo.value)

    def reportinfo(self):
        return self.path, 0, f"{self.path.name}: {self.name}"
