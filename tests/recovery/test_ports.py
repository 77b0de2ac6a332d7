"""The particles and poisson examples beside their plain forms. KIT_RUNS sets how many runs have
random kills, and asks for full sweeps."""
import difflib
import json
import os
import random
import re
from collections import Counter

import pytest

from harness import ROOT
from porting import EXAMPLES, Example

LONG = "KIT_RUNS" in os.environ


@pytest.fixture(scope="module", params=EXAMPLES)
def example(request, bulkhead, tmp_path_factory):
    return Example(bulkhead, request.param, tmp_path_factory.mktemp("example"), LONG)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_tutorial_shows_the_whole_diff_of_at_most_20_lines(name):
    plain, resilient = ((ROOT / "examples" / each).read_text().splitlines()
                        for each in (name.replace(".", "_plain."), name))
    changes = [line for line in difflib.unified_diff(plain, resilient, n=0)
               if re.match(r"[-+](?![-+])", line)]
    shown = re.findall(r"```diff\n(.*?)```", (ROOT / "docs/recovery.md").read_text(), re.DOTALL)
    assert len(changes) <= 20
    assert changes in [re.findall(r"^[-+].*", block, re.MULTILINE) for block in shown]


def draw_kill(choices, example, process):
    """A site may not be reached, as by a spare that is never needed."""
    calls = example.calls
    when = choices.choice([
        *[f"call={choices.choice(calls)},nth={choices.randint(1, example.steps)}"] * 4,
        f"call=MPIX_Recovery_commit_if_due,nth={choices.randint(1, example.steps)}",
        f"call={choices.choice(['MPIX_Recovery_restore', 'MPI_Comm_size'])},"
        f"nth={choices.randint(1, 2)}",
        f"after={choices.randint(1, 30000)}us",
        f"point={choices.choice(['agree_decided', 'agree_contributed', 'collective_round'])},"
        f"nth={choices.randint(2, 30)}",
        choices.choice(["point=shrink_agreed,nth=3", "point=revoke_forward"])])
    return f"kill:rank={process},{when}"


def draw_settings(choices):
    memory = choices.choice(["copies", "parity", "none"])
    settings = {"MEMORY": memory, "COPIES": "2",
                "COMMIT_INTERVAL": choices.choice(["0", "1ms", "5ms", "auto"])}
    if memory == "none" or choices.random() < 0.3:
        settings |= {"DIRECTORY": "saved", "LOCAL_DIRECTORY": choices.choice(["", "local"])}
    return {f"BULKHEAD_RECOVERY_{name}": value for name, value in settings.items()}


def test_same_bits_and_same_file_whoever_dies(bulkhead, example, tmp_path):
    """A run in which nobody dies is checked too, but does not count."""
    wanted = int(os.environ.get("KIT_RUNS", 4))
    choices = random.Random(bulkhead.seed)
    runs_by_deaths = Counter()
    while runs_by_deaths[1] + runs_by_deaths[2] < wanted:
        victims = choices.sample(range(example.ranks + 2), choices.randint(1, 2))
        kills = ";".join(draw_kill(choices, example, each) for each in victims)
        settings = draw_settings(choices)
        folder = tmp_path / str(runs_by_deaths.total())
        folder.mkdir()
        done = example.run(folder, "--spares", 2, "--inject", kills, env=settings)
        assert example.result(done, folder) == example.expected, (
            f"{kills} {settings}\n{done.stderr}")
        runs_by_deaths[done.stderr.count("SIGKILL")] += 1
        assert runs_by_deaths[0] <= wanted + 20
    print("runs by their number of deaths:", sorted(runs_by_deaths.items()))


@pytest.mark.skipif(not LONG, reason="it is among the long runs")
@pytest.mark.parametrize("has_first_death", [False, True])
def test_the_sweep_finds_nothing(bulkhead, example, tmp_path, has_first_death):
    _, line, output = example.expected
    (tmp_path / "expected").write_text(output)
    first_death = ["--inject", "kill:rank=1,call=MPIX_Recovery_commit_if_due,nth=25"]
    done = bulkhead.run(
        bulkhead.prefix / "bin/bulkhead-sweep", "-n", example.ranks, "--mpiexec-arg=--spares",
        "--mpiexec-arg=2", *first_death * has_first_death, "--json", "--timeout", "60s", "--check",
        f"tail -n 1 | grep -qx '{line}' && cmp out expected", example.program, example.steps, "out",
        env={**example.env, "BULKHEAD_RECOVERY_COPIES": "2",
             "BULKHEAD_RECOVERY_COMMIT_INTERVAL": "0"}, cwd=tmp_path, timeout=3000)
    assert done.returncode == 0, done.stdout + done.stderr
    outcomes = Counter(run["outcome"] for run in json.loads(done.stdout)["runs"])
    assert outcomes["recovered"] > 30 and set(outcomes) <= {"recovered", "not reached"}
    print("sweep:", dict(outcomes))
