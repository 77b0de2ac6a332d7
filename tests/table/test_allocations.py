"""No call crashes, hangs or leaves something half made when an allocation fails."""
import re

from cases import SUCCEEDING, build, cases_header


def test_each_allocation_of_each_call_may_fail(bulkhead, tmp_path):
    program = build(bulkhead, tmp_path, "shortage", cases_header(SUCCEEDING), "-ldl")
    done = bulkhead.mpiexec("--timeout", 110, "-n", 2, program,
                            env={"TEST_FILE": str(tmp_path / "file")})
    lines = done.stdout.splitlines()
    report = [line for line in lines if line.startswith("WRONG")] + lines[-1:] + [done.stderr]
    assert done.returncode == 0, "\n".join(report)
    assert int(re.search(r"(\d+) attempts met a refusal", done.stdout)[1]) > len(SUCCEEDING)
