"""Runs shell scripts on a private cluster with a real Slurm. It needs root."""
import os
from pathlib import Path

from harness import ROOT

PRELUDE = """
await() { until "$@" &>/dev/null; do ((SECONDS < 240)) || { echo "never: $*" >&2; exit 1; }
          sleep 0.2; done; }
"""


def without_pmix_plugin(folder):
    """A value for CLUSTER_SLURM_CONF."""
    plugins = folder / "slurm-plugins"
    if not plugins.exists():
        plugins.mkdir()
        for plugin in Path("/usr/lib").glob("*/slurm-wlm/*.so"):
            if "pmix" not in plugin.name:
                (plugins / plugin.name).symlink_to(plugin)
    return f"SlurmdTimeout=300\nPluginDir={plugins}"


def script_on_cluster(bulkhead, folder, nodes, script, timeout=100, **variables):
    """Gives the finished process, whatever its status."""
    env = {"PATH": f"{bulkhead.prefix}/bin:{os.environ['PATH']}", "BULKHEAD_TRANSPORTS": "auto",
           "BULKHEAD_FAILURE_TIMEOUT": "3s", "CLUSTER_SLURM_CONF": "SlurmdTimeout=300",
           **{name: str(value) for name, value in variables.items()}}
    return bulkhead.run(ROOT / "ci/cluster", "-N", nodes, "bash", "-c", script,
                        cwd=folder, env=env, timeout=timeout)


def run_on_cluster(bulkhead, folder, nodes, script, **variables):
    """The script stops at its first error. It has `await COMMAND`, which repeats until success."""
    done = script_on_cluster(bulkhead, folder, nodes, "set -e" + PRELUDE + script, 400, **variables)
    log = (folder / "log").read_text() if (folder / "log").exists() else ""
    assert done.returncode == 0, done.stdout + done.stderr + log
    return done.stdout + log
