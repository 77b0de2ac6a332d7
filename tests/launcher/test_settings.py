"""The settings, and bulkhead-info."""
import os
import re
import resource

import pytest

from harness import ROOT
from launching import STEPS, assert_refused, run_steps, running


def info(bulkhead, *flags, **options):
    # With no configuration, an srun that is installed would look for a cluster.
    env = {"SLURM_CONF": "/dev/null", **options.pop("env", {})}
    return bulkhead.run(bulkhead.prefix / "bin/bulkhead-info", *flags, env=env, **options)


def table_rows(page):
    text = (ROOT / "docs" / page).read_text().replace("`", "")
    return [tuple(cell.strip() for cell in line.strip("|").split("|"))
            for line in text.splitlines() if line.startswith("|")]


def test_the_manual_lists_every_setting(bulkhead):
    rows = re.findall(r"(\w+) \(default: (.*?)(?:; here: .*)?\)\n    (.*)",
                      info(bulkhead, "--settings").stdout)
    assert len(rows) > 5
    assert [row for row in table_rows("settings.md") if row[0].startswith("BULKHEAD_")] == rows


def test_the_manual_lists_every_point(bulkhead):
    points = [tuple(line.split(None, 1)) for line in info(bulkhead, "--points").stdout.splitlines()]
    assert points and set(points) <= set(table_rows("injection.md"))


@pytest.mark.parametrize("text, expected", [
    ("0", 0), ("4096", 4096), ("64k", 64 << 10), (" 1.5 MiB ", 3 << 19), ("1GB", 1 << 30),
    ("Unlimited", -1)])
def test_sizes_forgive_case_spaces_and_units(bulkhead, text, expected):
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("core files have a hard limit")
    done = bulkhead.run(bulkhead.compile(STEPS), "init", "core", "finalize",
                        env={"BULKHEAD_CORE_LIMIT": text})
    assert int(done.stdout) == expected


@pytest.mark.parametrize("text, expected", [
    ("2", "2s"), ("1.5s", "1500ms"), (" 500 MS ", "500ms"), (".5min", "30s"), ("1h", "3600s")])
def test_times_forgive_case_spaces_and_units(bulkhead, text, expected):
    with running(bulkhead, "--inject", f"delay:rank=0,for={text}", bulkhead.compile(STEPS),
                 "init") as job:
        assert job.stderr.readline().endswith(f"for={expected}'\n")


BAD_VALUES = [
    ("TRANSPORTS", "shm,tpc",
     'names "tpc". Did you mean "tcp"? The choices are shm, ucx, ofi and tcp.'),
    ("TRANSPORTS", ",", "at least one"),
    ("FAILURE_TIMEOUT", "-1s", "such as 2s"),
    ("FAILURE_TIMEOUT", "2 parsecs", '"2 parsecs"'),
    ("FAILURE_TIMEOUT", "9" * 30, "such as 2s"),
    ("QUORUM", "strcit", 'Did you mean "strict"?'),
    ("ON_FAILURE", "stop\n", "continue and abort"),
    ("TRACE", "failure,rendezvouz", 'Did you mean "rendezvous"?'),
    ("CORE_LIMIT", "1Q", '"1Q"'),
    ("ABORT_TRACE", "maybe", "on or off"),
]


@pytest.mark.parametrize("name, value, message", BAD_VALUES)
def test_a_bad_value_stops_the_job_before_it_starts(bulkhead, name, value, message):
    done = bulkhead.mpiexec("-n", 4, "echo", "started", env={"BULKHEAD_" + name: value})
    assert_refused(done, "BULKHEAD_" + name, message)


def test_a_bad_value_that_mpiexec_cannot_see(bulkhead):
    command = ["env", "BULKHEAD_QUORUM=most", bulkhead.compile(STEPS), "init", "describe"]
    assert_refused(bulkhead.run(*command), "BULKHEAD_QUORUM")
    assert_refused(bulkhead.mpiexec("-n", 4, *command), "BULKHEAD_QUORUM")


def test_a_bad_value_in_a_flag(bulkhead):
    assert_refused(bulkhead.mpiexec("true", ":", "-env", "BULKHEAD_QUORUM", "x", "true"), "QUORUM")
    assert_refused(bulkhead.mpiexec("--transports", "udp", "true"), '"udp"')


def test_an_unknown_name_gets_one_warning(bulkhead):
    env = {"BULKHEAD_TRANSPORT": "tcp"}
    for done in (run_steps(bulkhead, 4, "init finalize", env=env),
                 bulkhead.run(bulkhead.compile(STEPS), "init", "finalize", env=env)):
        assert done.returncode == 0
        assert done.stderr.count("\n") == 1 and 'Did you mean "BULKHEAD_TRANSPORTS"?' in done.stderr


def test_info(bulkhead):
    done = info(bulkhead, env={"BULKHEAD_QUORUM": "off"})
    assert done.returncode == 0
    assert re.match(r"Bulkhead \d+\.\d+", done.stdout) and "Transports: shm tcp" in done.stdout
    assert 'BULKHEAD_QUORUM (default: auto; here: "off")' in done.stdout
    assert_refused(info(bulkhead, "--setings"), 'Did you mean "--settings"?')


def test_info_checks_each_transport(bulkhead):
    done = info(bulkhead, "--check", env={"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"})
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("launcher: works\nshm: works\ntcp: works\nucx: ")
    if "ucx: works" in done.stdout:
        done = info(bulkhead, "--check", env={"UCX_TLS": "no-such-transport"})
        assert done.returncode == 1 and "ucx: FAILS. Check UCX_TLS" in done.stdout


@pytest.mark.parametrize("spare, status, verdict", [(-1, 1, "FAILS.* Raise ulimit -Hn"),
                                                    (0, 0, "enough")])
def test_info_checks_the_limit_on_descriptors(bulkhead, spare, status, verdict):
    limit = 3 * os.cpu_count() + 64 + spare
    done = info(bulkhead, "--check", env={"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"},
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)))
    assert re.search(f"^descriptors: {verdict}", done.stdout, re.MULTILINE), done.stdout
    assert done.returncode == status and "ports: not checked" in done.stdout, done.stdout


def test_info_names_the_launchers_that_are_missing(bulkhead):
    done = info(bulkhead, "--check", "--host", "n1,n2", env={"PATH": "/nowhere"})
    assert "slurm: not installed\nprterun: not in PATH" in done.stdout
    assert done.returncode == 1 and "nodes: FAILS" in done.stdout and "Install PRRTE" in done.stderr
    done = info(bulkhead, "--check", env={"PATH": "/nowhere", "SLURM_JOB_ID": "7"})
    assert done.returncode == 1 and "slurm: FAILS. Put Slurm's srun in PATH" in done.stdout
