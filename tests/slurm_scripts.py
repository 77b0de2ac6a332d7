"""Runs shell scripts on a private cluster with a real Slurm. It needs root."""
import os

from harness import ROOT

PRELUDE = """
await() { until "$@" &>/dev/null; do ((SECONDS < 240)) || { echo "never: $*" >&2; exit 1; }
          sleep 0.2; done; }
"""


def run_on_cluster(bulkhead, folder, nodes, script, **variables):
    """The script stops at its first error. It has `await COMMAND`, which repeats until success."""
    env = {"PATH": f"{bulkhead.prefix}/bin:{os.environ['PATH']}", "BULKHEAD_TRANSPORTS": "auto",
           "BULKHEAD_FAILURE_TIMEOUT": "3s", "CLUSTER_SLURM_CONF": "SlurmdTimeout=300",
           **{name: str(value) for name, value in variables.items()}}
    done = bulkhead.run(ROOT / "ci/cluster", "-N", nodes, "bash", "-ec", PRELUDE + script,
                        cwd=folder, env=env, timeout=400)
    log = (folder / "log").read_text() if (folder / "log").exists() else ""
    assert done.returncode == 0, done.stdout + done.stderr + log
    return done.stdout + log
