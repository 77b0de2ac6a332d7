"""The heat and conjugate-gradient examples under kills. HEAT_SCHEDULES sets how many are random."""
import json
import os
import random
import re
from collections import Counter

import pytest

from heating import SMALL, checksum

# Large enough that a checkpoint's pieces go by rendezvous, with its points.
WIDE = ["--side", 96, "--steps", 400]
INSIDE_PROTOCOLS = {
    "shrink_agreed": 2, "agree_decided": 5, "agree_contributed": 7, "agree_forward": 20,
    "revoke_forward": 10, "collective_round": 12, "send_offered": 8, "send_body": 8,
    "receive_accepted": 8, "receive_body": 8}


def at_any_moment(choices):
    """Visits of a point depend on the rank's role, so it may not come."""
    point, visits = choices.choice(sorted(INSIDE_PROTOCOLS.items()))
    return choices.choice([
        f"call=MPI_Sendrecv,nth={choices.randint(1, 800)}",
        f"call=MPIX_Recovery_commit,nth={choices.randint(1, 4)}",
        f"call=MPIX_Recovery_{choices.choice(['begin', 'restore', 'end'])}",
        f"after={choices.randint(1, 20000)}us",
        *[f"point={point},nth={choices.randint(1, visits)}"] * 3])


def while_recovering(choices, rank):
    """Ranks 8 and 9 are the spares."""
    return choices.choice([
        "point=shrink_agreed,nth=2", "point=revoke_forward",
        *(["call=MPIX_Recovery_repair", "call=MPIX_Recovery_restore,nth=2"] if rank < 8 else
          ["call=MPIX_Recovery_restore", "point=receive_accepted", "point=receive_body"])])


def draw_schedule(choices):
    first, second = choices.sample(range(10), 2)
    then = choices.choice([None, at_any_moment(choices), while_recovering(choices, second)])
    return (f"kill:rank={first},{at_any_moment(choices)}"
            + (f";kill:rank={second},{then}" if then else ""))


def test_same_checksum_whoever_dies(bulkhead, heat):
    """A schedule in which nobody dies is checked too, but does not count."""
    expected = checksum(bulkhead.mpiexec("-n", 3, heat, *WIDE))
    schedules = int(os.environ.get("HEAT_SCHEDULES", 12))
    choices = random.Random(bulkhead.seed)
    runs_by_deaths = Counter()
    while runs_by_deaths[1] + runs_by_deaths[2] < schedules:
        kills = draw_schedule(choices)
        done = bulkhead.mpiexec("-n", 10, "--inject", kills, heat, "--spares", 2, *WIDE)
        assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, [expected]), (
            f"{kills}\n{done.stderr}")
        runs_by_deaths[done.stderr.count("SIGKILL")] += 1
        assert runs_by_deaths[0] <= schedules + 20
    print("runs by their number of deaths:", sorted(runs_by_deaths.items()))


def test_the_sweep_finds_nothing(bulkhead, heat):
    """The long form has 10 ranks, and sweeps the recovery from a first death too."""
    expected = checksum(bulkhead.mpiexec("-n", 1, heat, *SMALL))
    sweeps = [["-n", 4, "--calls", "MPI*_[ef][nir]*"]]
    if "HEAT_SCHEDULES" in os.environ:
        sweeps = [["-n", 10], ["-n", 10, "--inject", "kill:rank=3,call=MPI_Sendrecv,nth=500"]]
    for flags in sweeps:
        done = bulkhead.run(bulkhead.prefix / "bin/bulkhead-sweep", *flags, "--json", "--timeout",
                            "60s", "--check", f"tail -n 1 | grep -qx '{expected}'", heat,
                            "--spares", 2, *SMALL, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
        runs = json.loads(done.stdout)["runs"]
        assert [run for run in runs if run["outcome"] not in ("recovered", "not reached")] == []
        recovered = [run["call"] for run in runs if run["outcome"] == "recovered"]
        assert {"MPIX_Recovery_end", "MPI_Info_free", "MPI_Finalize"} <= set(recovered)
        print(f"sweep {flags}: {len(recovered)} of {len(runs)} runs reached their site")


def test_says_when_spares_run_out(bulkhead, heat):
    done = bulkhead.mpiexec("-n", 3, "--inject", "kill:rank=0,call=MPI_Sendrecv", heat, *SMALL)
    assert done.returncode == 1 and done.stderr.count("too few spare ranks: 1 needed, 0 left") == 1


def test_fails_when_only_a_spare_is_left(bulkhead, heat):
    done = bulkhead.mpiexec("-n", 3, "--inject", "kill:rank=all,call=MPI_Sendrecv", heat,
                            "--spares", 1, *SMALL)
    assert done.returncode != 0 and not done.stdout


@pytest.mark.parametrize("ranks, unknowns, kills", [
    (5, 300, "kill:rank=0,call=MPI_Allreduce,nth=100"),
    (5, 300, "kill:rank=2,call=MPIX_Recovery_commit;kill:rank=4,call=MPI_Allreduce,nth=100;"
             "kill:rank=3,call=MPIX_Recovery_read,nth=3"),
    # The shrink makes rank 3's share smaller than the one in the checkpoint.
    (8, 10, "kill:rank=7,call=MPI_Sendrecv,nth=5;kill:rank=0,call=MPIX_Recovery_read,nth=3"),
    (5, 300, "kill:rank=1,call=MPIX_Recovery_begin;kill:rank=2,call=MPI_Allreduce,nth=100")])
def test_conjugate_gradients(bulkhead, ranks, unknowns, kills):
    program = bulkhead.compile(bulkhead.prefix / "share/bulkhead/examples/conjugate_gradients.cpp")
    done = bulkhead.mpiexec("-n", ranks, "--inject", kills, program, unknowns)
    assert done.returncode == 0, done.stderr
    error, left = re.fullmatch(r"largest error (\S+) on (\d) ranks\n", done.stdout).groups()
    assert float(error) < 1e-7 and int(left) == ranks - kills.count("kill")
