"""The heat example under real Slurm, on five test hosts of which one loses power."""
import os

import pytest

from harness import ROOT

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="ci/cluster needs root")

SIZE = "--side 16 --steps 400"
# Rank 2 stops, and says so, at the moment for the power cut. The launcher is not waited for: it
# does not return after a lost node.
SCENARIO = """
await() {{ until grep -q "$1" log; do ((SECONDS < 200)) || exit 1; sleep 0.05; done; }}
touch log
BULKHEAD_INJECT=hang:rank=2,call=MPIX_Recovery_commit,nth=3 \\
    srun --mpi=pmix --no-kill --kill-on-bad-exit=0 --wait=0 -N5 --ntasks-per-node=2 \\
    {heat} --spares 2 --copies 1 {size} >>log 2>&1 &
await 'hang:rank=2'
kill-node n2
await '^checksum\\|cannot go on'
"""


def test_one_copy_survives_the_loss_of_a_node(bulkhead, tmp_path):
    heat = bulkhead.compile(bulkhead.prefix / "share/bulkhead/examples/heat.c", "-O2")
    expected = bulkhead.run(heat, *SIZE.split()).stdout
    done = bulkhead.run(ROOT / "ci/cluster", "-N", 5, "bash", "-ec",
                        SCENARIO.format(heat=heat, size=SIZE), cwd=tmp_path, timeout=300,
                        env={"BULKHEAD_TRANSPORTS": "auto", "BULKHEAD_FAILURE_TIMEOUT": "2s"})
    output = (tmp_path / "log").read_text()
    assert done.returncode == 0, done.stderr + output
    assert expected.startswith("checksum") and expected in output, output
    assert "resuming from step 200" in output
