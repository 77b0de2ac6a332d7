"""The MPIs that the benchmarks compare, and how each is built for and started."""
import os
import statistics
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/mpi-peers"))
PACKAGES = {"ompi": "openmpi=5.0.11", "mpich": "mpich=5.0.2", "impi": "impi_rt=2021.17.0"}
COMMON_ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_CC": "gcc", "MPICH_CC": "gcc",
}
UCX_TCP = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}


@dataclass
class Mpi:
    name: str
    compiler: Path
    launcher: Path
    # set: (launcher flags, environment); a set that is absent is not run
    sets: dict[str, tuple[str, dict[str, str]]]
    env: dict[str, str] = field(default_factory=dict)

    def build(self, program: str, folder: Path | str) -> Path:
        binary = Path(folder, f"{program}-{self.name}")
        subprocess.run([self.compiler, "-O2", "-w", HERE / f"{program}.c", "-o", binary],
                       env={**os.environ, **COMMON_ENV}, check=True)
        return binary


def peers() -> list[Mpi]:
    for name, package in PACKAGES.items():
        if not (PEERS / name / "bin/mpiexec").exists():
            subprocess.run(["micromamba", "create", "-yq", "-p", PEERS / name, "-c", "conda-forge", package], check=True)
    ompi, mpich, impi = (PEERS / name for name in PACKAGES)
    ob1, crowded = "--mca pml ob1", "--oversubscribe --bind-to none"
    intel_crowded = {"I_MPI_WAIT_MODE": "1", "I_MPI_THREAD_YIELD": "2", "I_MPI_SPIN_COUNT": "1"}
    return [
        Mpi("openmpi", ompi / "bin/mpicc", ompi / "bin/mpiexec", {
            "pair": (f"{ob1} --mca btl self,sm", {}),
            "crowd16": (f"{ob1} --mca btl self,sm {crowded}", {}),
            "tcp": (f"{ob1} --mca btl self,tcp --mca btl_tcp_if_include lo", {}),
            "ucx": ("--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any", UCX_TCP),
            "ft2": (f"--with-ft ulfm {ob1} --mca btl self,sm", {}),
            "ft16": (f"--with-ft ulfm {ob1} --mca btl self,sm {crowded}", {}),
            "start2": (f"{ob1} --mca btl self,sm", {}),
            "start16": (f"{ob1} --mca btl self,sm {crowded}", {}),
        }),
        Mpi("mpich", mpich / "bin/mpicc", mpich / "bin/mpiexec", {
            "pair": ("-bind-to core", {}),
            "tcp": ("-bind-to core", {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}),
            "ofi": ("-bind-to core", {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}),
            "ucx": ("-bind-to core", {"MPIR_CVAR_NOLOCAL": "1", "MPIR_CVAR_CH4_NETMOD": "ucx", **UCX_TCP}),
            "start2": ("", {}), "start16": ("", {}),
        }, {"LD_LIBRARY_PATH": str(mpich / "lib")}),
        # Intel MPI has MPICH's binary interface, so it runs MPICH's build.
        Mpi("intel", mpich / "bin/mpicc", impi / "bin/mpiexec", {
            "pair": ("", {}), "crowd16": ("", intel_crowded), "start2": ("", {}), "start16": ("", intel_crowded),
        }, {"LD_LIBRARY_PATH": str(impi / "lib"), "I_MPI_ROOT": str(impi), "I_MPI_FABRICS": "shm",
            "I_MPI_HYDRA_BOOTSTRAP": "fork", "PATH": f"{impi}/bin:{os.environ['PATH']}"}),
    ]


def bulkhead(prefix: Path, title: str = "bulkhead") -> Mpi:
    sets: dict[str, tuple[str, dict[str, str]]] = {
        name: ("", {}) for name in ("pair", "crowd16", "ft2", "ft16", "start2", "start16")}
    sets["tcp"] = ("", {"BULKHEAD_TRANSPORTS": "tcp"})
    sets["ucx"] = ("", {"BULKHEAD_TRANSPORTS": "ucx", **UCX_TCP})
    # With MPICH's libfabric, whose `tcp` differs from that of Debian 12's.
    sets["ofi"] = ("", {"BULKHEAD_TRANSPORTS": "ofi", "FI_PROVIDER": "tcp",
                        "LD_PRELOAD": str(PEERS / "mpich/lib/libfabric.so.1")})
    return Mpi(title, prefix / "bin/mpicc", prefix / "bin/mpiexec", sets)


def run(command: list, env: dict[str, str], seconds: int) -> str:
    """Returns the command's output, then a line with its wall time. It leaves no process behind."""
    timed = 'ip link set lo up; t=$EPOCHREALTIME; "$@"; echo wall_us $((${EPOCHREALTIME/[.,]} - ${t/[.,]}))'
    isolate = ["unshare", "-npf", "--mount-proc", "--kill-child", "bash", "-c", timed, "bash"]
    done = subprocess.run(["timeout", "-s", "KILL", str(seconds), *isolate, *map(str, command)], text=True,
                          env={**os.environ, **COMMON_ENV, **env}, stdin=subprocess.DEVNULL, capture_output=True)
    return done.stdout


def figures(output: str) -> dict[str, float]:
    rows = (line.split() for line in output.splitlines())
    return {row[0]: float(row[1]) for row in rows if len(row) == 2 and row[1].replace(".", "", 1).isdigit()}


def report(table: dict[str, dict[str, float]], columns: list[str]) -> None:
    """Prints rows named SET.ROW, and the median and the worst ratio of each set."""
    print(f"{'':32}" + "".join(f"{column:>11}" for column in [*columns, "ratio"]))
    for name, cells in table.items():
        print(f"{name:32}" + "".join(f"{cells[c]:11.{3 if cells[c] < 100 else 0}f}" if c in cells else f"{'-':>11}"
                                     for c in [*columns, "ratio"]))
    for set_name in dict.fromkeys(name.split(".")[0] for name in table):
        ratios = [c["ratio"] for name, c in table.items() if name.startswith(f"{set_name}.") and "ratio" in c]
        if ratios:
            print(f"{set_name}: median {statistics.median(ratios):.2f}, worst {max(ratios):.2f}, over {len(ratios)} rows")
