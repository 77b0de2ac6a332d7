"""bulkhead-info --check on private clusters with one thing wrong. ci/slurm runs these."""
from pathlib import Path

import pytest

from peers import find_prterun
from slurm_scripts import script_on_cluster, without_pmix_plugin

CHECK = "salloc -Q -N3 --ntasks-per-node=2 bulkhead-info --check"


@pytest.fixture
def check(bulkhead, tmp_path):
    """Gives each check's finding, and what the jobs said."""
    def run(script, **variables):
        done = script_on_cluster(bulkhead, tmp_path, 3, script, timeout=200, UCX_TLS="tcp,self",
                                 **variables)
        findings = dict(line.split(": ", 1) for line in done.stdout.splitlines())
        assert done.returncode == ("FAILS" in done.stdout), done.stdout + done.stderr
        return findings, done.stderr
    return run


def failures(findings):
    return [part for part, finding in findings.items() if finding.startswith("FAILS")]


def test_a_sound_site(check):
    findings, said = check(CHECK)
    assert (failures(findings), said) == ([], "")
    assert (findings["slurm"], findings["nodes"]) == ("works, with the pmix plugin", "3 reached")
    assert {"locked memory", "descriptors", "ports", "network", "restarts"} < set(findings)


def test_hosts_outside_slurm(check):
    if not (prterun := find_prterun()):
        pytest.skip("prterun is not installed; it comes with conda-forge's openmpi")
    findings, said = check(f"PATH+=:{Path(prterun).parent} bulkhead-info --check --host n1:2,n3",
                           PRTE_MCA_plm_ssh_agent="on")
    assert failures(findings) == [], said
    assert (findings["prterun"], findings["nodes"]) == ("found", "2 reached")
    assert findings["ports"].startswith("TCP and UDP pass")


def test_slurms_plugins(check, tmp_path):
    site = {"CLUSTER_SLURM_CONF": without_pmix_plugin(tmp_path)}
    findings, said = check(CHECK, **site)
    assert failures(findings) == [] and "--mpi=pmi2" in findings["slurm"], said
    hide = "mount --bind /dev/null /usr/lib/*/libpmi2.so.0"
    findings, _ = check(f"{hide}; for node in n1 n2 n3; do on $node {hide}; done; {CHECK}", **site)
    assert failures(findings) == ["slurm", "ports"] and "LD_LIBRARY_PATH" in findings["slurm"]
    assert "Not checked" in findings["ports"]
    findings, _ = check(f"rm slurm-plugins/mpi_pmi2.so; {CHECK}", **site)
    assert failures(findings) == ["slurm", "nodes"] and "neither" in findings["slurm"]


def test_locked_memory(bulkhead, check):
    device = "on n2 'mount -t tmpfs tmpfs /sys/class && mkdir -p /sys/class/infiniband/mlx5_0'"
    findings, said = check(f"{device}; ulimit -l 64; {CHECK}")
    assert failures(findings) == ["locked memory"], said
    assert "n2 has an RDMA device, but a rank may lock only 64 KiB" in findings["locked memory"]
    # Raising the limit takes a privilege that containers lack, so the nodes are only told so.
    raised = bulkhead.compile("tests/launcher/no_lock_limit.c", "-shared", "-fPIC")
    findings, _ = check(f"{device}; {CHECK} -x LD_PRELOAD={raised}")
    assert findings["locked memory"] == "enough"


@pytest.mark.parametrize("rule, part, remedy", [
    ("ipproto udp", "ports", 'Let UDP ports "20000-20009" through the firewall between the nodes'),
    ("ipproto tcp to 10.77.0.3", "ports", 'Let TCP ports "20000-20009" through'),
    ("ipproto tcp to 10.77.0.1", "ports", 'Let TCP ports "20000-20009" through'),
    ("ipproto tcp to 10.77.0.254", "restarts", "firewall from the nodes to head")])
def test_blocked_ports(check, rule, part, remedy):
    findings, said = check(
        f"for node in n1 n2 n3; do on $node ip rule add {rule} dport 20000-20009 prohibit; done; "
        + CHECK, BULKHEAD_PORTS="20000-20009")
    assert failures(findings) == [part], said
    assert remedy in findings[part], said


def test_a_transport_that_fails_between_the_nodes(check):
    findings, said = check(CHECK, BULKHEAD_TRANSPORTS="shm")
    assert failures(findings) == ["network"], said
