"""The examples that were written as plain programs first."""
import pytest

EXAMPLES = {
    "particles.cpp": ("mpicxx", ["-fopenmp"], ["MPI_Allreduce", "MPI_Isend", "MPI_Probe",
                                               "MPI_Recv", "MPI_Wait"]),
    "poisson.f90": ("mpifort", [], ["MPI_Startall", "MPI_Waitall"]),
}


class Example:
    ranks, steps = 4, 60
    env = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}

    def __init__(self, bulkhead, name, folder, compares_with_plain):
        """What is expected comes from the plain program, or else from a calm run."""
        self.bulkhead = bulkhead
        self.compiler, self.flags, self.calls = EXAMPLES[name]
        if not (bulkhead.prefix / "bin" / self.compiler).exists():
            pytest.skip(f"Bulkhead was built without {self.compiler}")
        if compares_with_plain:
            self.program = self.build(name.replace(".", "_plain."), folder)
            self.expected = self.result(self.run(folder), folder)
        self.program = self.build(name, folder)
        if not compares_with_plain:
            self.expected = self.result(self.run(folder), folder)
        status, line, output = self.expected
        assert status == 0 and line.startswith("checksum ") and output.count("\n") >= 6

    def build(self, name, folder):
        program = folder / name.partition(".")[0]
        done = self.bulkhead.run(self.bulkhead.prefix / "bin" / self.compiler, "-g", *self.flags,
                                 self.bulkhead.prefix / "share/bulkhead/examples" / name,
                                 "-o", program, *["-O2"] * ("KIT_RUNS" in self.bulkhead.env),
                                 cwd=folder)
        assert done.returncode == 0, done.stderr
        return program

    def run(self, folder, *flags, env=None):
        return self.bulkhead.mpiexec("--timeout", 100, "-n", self.ranks, *flags, self.program,
                                     self.steps, "out", env={**self.env, **(env or {})}, cwd=folder)

    @staticmethod
    def result(done, folder):
        output = folder / "out"
        return (done.returncode, "".join(done.stdout.splitlines()[-1:]),
                output.read_text() if output.exists() else None)
