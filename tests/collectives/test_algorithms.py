"""Every algorithm gives the model's results on 1 to 17 ranks, and the same bits as the others."""
import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
HAS = {
    "shared": "barrier bcast allgather alltoall reduce allreduce reduce_scatter",
    "nodes": "barrier bcast allgather alltoall reduce allreduce",
    "tree": "barrier bcast gather scatter reduce allreduce reduce_scatter",
    "doubling": "barrier allgather alltoall allreduce",
    "halving": "reduce allreduce",
    "relay": "reduce allreduce",
    "ring": "bcast allgather",
    "pipeline": "bcast",
    "direct": "gather scatter allgather alltoall reduce_scatter",
}


def forcing(algorithm):
    return {
        "BULKHEAD_COLLECTIVE_ALGORITHMS": ",".join(f"{name}={algorithm}"
                                                   for name in HAS[algorithm].split()),
        "BULKHEAD_COLLECTIVE_SHARED_AFTER": "1",
        "BULKHEAD_COLLECTIVE_NODE_SIZE": "4" if algorithm == "nodes" else "128",
    }


@pytest.mark.parametrize("algorithm", HAS)
def test_results_match_the_model(bulkhead, algorithm):
    done = bulkhead.mpiexec("-n", 17, bulkhead.compile(HERE / "model.c"), 25,
                            env=forcing(algorithm))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("algorithm", ["tree", "doubling", "halving", "direct", "relay"])
def test_bits_do_not_depend_on_the_algorithm(bulkhead, algorithm):
    done = bulkhead.mpiexec("-n", 13, bulkhead.compile(HERE / "same_bits.c"),
                            env=forcing(algorithm))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("shared_after, expected", [(0, ["tree", "ring"]), (2, ["tree", "shared"])])
def test_the_choice_follows_the_tuning_table_and_is_traced(bulkhead, shared_after, expected):
    table = bulkhead.run(bulkhead.prefix / "bin/bulkhead-info", "--tuning").stdout
    limit = int(re.search(r"tuning_bcast_tree_to +(\d+)", table)[1])
    done = bulkhead.mpiexec("-n", 4, bulkhead.compile(HERE / "traced.c"), limit, limit + 1,
                            env={"BULKHEAD_TRACE": "collective", "BULKHEAD_TRANSPORTS": "shm",
                                 "BULKHEAD_COLLECTIVE_SHARED_AFTER": str(shared_after)})
    assert done.returncode == 0, done.stderr
    chosen = dict(re.findall(r"rank 3 collective: bcast of (\d+) bytes on 4 ranks: (\w+)",
                             done.stderr))
    assert [chosen[str(limit)], chosen[str(limit + 1)]] == expected
    assert ("set up a buffer for 4 ranks" in done.stderr) == (shared_after > 0)


@pytest.mark.parametrize("value, complaint", [
    ("bcats=tree", 'Did you mean "bcast"?'),
    ("bcast=halving", "The choices are auto, shared, nodes, tree, ring and pipeline."),
    ("tree", "Give a list such as"),
])
def test_a_bad_choice_stops_the_job(bulkhead, value, complaint):
    done = bulkhead.mpiexec("-n", 2, bulkhead.compile(HERE / "same_bits.c"),
                            env={"BULKHEAD_COLLECTIVE_ALGORITHMS": value})
    assert done.returncode != 0
    assert complaint in done.stderr
