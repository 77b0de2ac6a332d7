"""The kit's examples under real Slurm, on test hosts. ci/recovery runs these."""
import json
import re

import pytest

from heating import checksum, versions
from porting import EXAMPLES, Example
from slurm_scripts import run_on_cluster

# Rank 2 stops, and says so, at the moment for the power cut. srun does not return after that.
LOSE_A_NODE = """
export BULKHEAD_INJECT=delay:rank=2,call=MPIX_Recovery_commit,nth=3,for=200s BULKHEAD_REPORT=r.json
$launch $heat --spares 2 --copies 1 --side 16 --steps 400 &>log &
await grep 'delay:rank=2' log
kill-node n2
await grep '^checksum' log
[[ $launch == srun* ]] || wait $!
await test -s r.json
"""

# The same for a program that knows nothing of its spares. n1 and n2 work, and n3 has the spares.
LOSE_A_NODE_OF_A_PORT = """
export BULKHEAD_INJECT=delay:rank=2,call=MPIX_Recovery_commit_if_due,nth=35,for=200s
export BULKHEAD_RECOVERY_COMMIT_INTERVAL=0 OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive
$launch $program 60 out &>log &
await grep "delay:rank=2" log
kill-node n2
await grep '^checksum' log
[[ $launch == *srun* ]] || wait $!
"""

# With the spares gone, a death makes the job start again.
LOSE_THE_SPARES = """
salloc -Q --no-kill -N3 --ntasks-per-node=2 mpiexec --restarts 1 --spares 2 --spare-nodes 1 \\
    --inject 'delay:rank=0,call=MPIX_Recovery_commit,nth=2,for=5s' \\
    --inject 'kill:rank=1,call=MPIX_Recovery_commit,nth=4' \\
    $heat --side 16 --steps 400 --directory saved &>log &
await grep 'delay:rank=0' log
kill-node n3
wait $!
"""

# The second job lacks n1, and so needs the copies on n2's own disk.
RESUME_FROM_THE_NODES = """
export BULKHEAD_RECOVERY_DIRECTORY=saved BULKHEAD_RECOVERY_LOCAL_DIRECTORY=/dev/shm/local OWN=1
export BULKHEAD_RECOVERY_DISK_INTERVAL=2
STOP=3 srun --mpi=pmix -w n1,n2 -N2 -n4 $grid
srun --mpi=pmix -w n2,n3 -N2 -n4 $grid
"""

# The job stalls in its first write to disk until Slurm's warning comes, and pauses for good a few
# commits later. A requeued job would wait two minutes before it starts. Slurm refuses to launch it
# in the second in which it was killed, as its records of both have whole seconds.
WARN_AND_REQUEUE = """
job=$(TEST_STALL_AT=checkpoint-1- sbatch --parsable -o log "$batch" -x LD_PRELOAD="$bad_disk" \\
    --inject delay:rank=0,call=MPIX_Recovery_commit,nth=15,for=200s \\
    $heat --spares 1 --side 16 --steps 1900 --directory saved)
await test -e stalled
scontrol update job=$job TimeLimit=1
await grep 'delay:rank=0' log
scontrol requeue $job
await sh -c "squeue -h -t PENDING | grep -q ."
await sh -c "test \\$(date +%s) -gt $(date +%s)"
scontrol update job=$job TimeLimit=10 StartTime=now
await sh -c "scontrol show job $job | grep -q JobState=COMPLETED"
"""

# Rank 0 is cut off as it is about to publish a checkpoint and prune. With no quorum to stop it, it
# does wake and go on, once the others have finished.
FENCE_A_WRITER = """
TEST_STALL_AT=checkpoint-2- BULKHEAD_QUORUM=off \\
    srun --mpi=pmix --no-kill --kill-on-bad-exit=0 --wait=0 -N4 -n4 \\
    bash -c 'LD_PRELOAD=$bad_disk $heat --spares 1 --copies $copies $size --directory saved \\
             &>out-$SLURM_PROCID; touch ended-$SLURM_PROCID' &>log &
await test -e stalled
cut-node n1
await test -e ended-1 -a -e ended-2 -a -e ended-3
cp -r saved before
test ! -e ended-0
touch wake
await test -e ended-0
diff -r before saved
"""


@pytest.fixture
def bad_disk(bulkhead):
    return bulkhead.compile("tests/recovery/bad_disk.c", "-shared", "-fPIC")


@pytest.mark.parametrize("launch", [
    "salloc -Q --no-kill -N5 --ntasks-per-node=2 mpiexec",
    "srun --mpi=pmix --no-kill --kill-on-bad-exit=0 --wait=0 -N5 --ntasks-per-node=2"],
    ids=["mpiexec", "srun"])
def test_one_copy_survives_the_loss_of_a_node(bulkhead, heat, tmp_path, launch):
    expected = checksum(bulkhead.run(heat, "--side", 16, "--steps", 400))
    output = run_on_cluster(bulkhead, tmp_path, 5, LOSE_A_NODE, heat=heat, launch=launch)
    assert expected in output and "resuming from step 200" in output, output
    deaths = json.loads((tmp_path / "r.json").read_text())["deaths"]
    assert sorted((death["rank"], death["host"]) for death in deaths) == [(2, "n2"), (3, "n2")]


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("launch, memory", [
    ("salloc -Q --no-kill -N3 --ntasks-per-node=2 mpiexec --spares 2 --spare-nodes 1",
     "parity"),
    ("env BULKHEAD_SPARES=2 srun --mpi=pmix --no-kill --kill-on-bad-exit=0 --wait=0 -N3 "
     "--ntasks-per-node=2", "copies")], ids=["mpiexec", "srun"])
def test_a_port_survives_the_loss_of_a_node(bulkhead, tmp_path, name, launch, memory):
    example = Example(bulkhead, name, tmp_path, True)
    (tmp_path / "out").unlink()
    said = run_on_cluster(bulkhead, tmp_path, 3, LOSE_A_NODE_OF_A_PORT, program=example.program,
                          launch=launch, BULKHEAD_RECOVERY_MEMORY=memory)
    _, line, output = example.expected
    assert line in said and (tmp_path / "out").read_text() == output, said


def test_a_restart_does_without_the_spares_of_a_lost_node(bulkhead, heat, tmp_path):
    expected = checksum(bulkhead.run(heat, "--side", 16, "--steps", 400))
    said = run_on_cluster(bulkhead, tmp_path, 3, LOSE_THE_SPARES, heat=heat)
    assert expected in said and "restarting the job" in said and "from step 300" in said, said


def test_the_local_level_outlives_a_node(bulkhead, tmp_path):
    said = run_on_cluster(bulkhead, tmp_path, 3, RESUME_FROM_THE_NODES,
                          grid=bulkhead.compile("tests/recovery/grid.c"))
    assert re.findall(r"restored (\d)", said) == ["0", "3"]


def test_a_warning_forces_a_checkpoint_and_the_requeued_job_resumes(bulkhead, heat, bad_disk,
                                                                    tmp_path):
    expected = checksum(bulkhead.run(heat, "--side", 16, "--steps", 1900))
    output = run_on_cluster(bulkhead, tmp_path, 3, WARN_AND_REQUEUE, heat=heat, bad_disk=bad_disk,
                            batch=bulkhead.prefix / "share/bulkhead/examples/heat.sbatch")
    assert versions(tmp_path / "saved") == [10, 11]
    assert expected in output and "resuming from step 1100" in output, output


@pytest.mark.parametrize("copies, resumed_at", [(1, 2000), (0, 1000)])
def test_a_fenced_writer_that_wakes_spoils_nothing(bulkhead, heat, bad_disk, tmp_path, copies,
                                                   resumed_at):
    size = "--side 16 --steps 4050"
    expected = checksum(bulkhead.run(heat, *size.split()))
    run_on_cluster(bulkhead, tmp_path, 4, FENCE_A_WRITER, heat=heat, bad_disk=bad_disk, size=size,
                   copies=copies)
    replacement = (tmp_path / "out-3").read_text()
    assert expected in replacement and f"from step {resumed_at}" in replacement
    assert re.search(r"cannot write \S*saved/checkpoint-2-20", (tmp_path / "out-0").read_text())
    done = bulkhead.mpiexec("-n", 3, heat, *size.split(), "--directory", tmp_path / "saved",
                            env={"BULKHEAD_RECOVERY_RESUME": "always"})
    assert checksum(done) == expected and "from step 4000" in done.stderr
