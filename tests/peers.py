"""Other MPIs, where the benchmarks install them."""
import os
import shutil
from pathlib import Path

import pytest

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/mpi-peers"))


def mpich_prefix():
    prefix = Path(os.environ.get("TEST_MPICH") or PEERS / "mpich")
    if not (prefix / "bin/mpicc_abi").exists():
        pytest.skip("needs conda-forge's mpich 5; set TEST_MPICH to its prefix")
    return prefix


def find_prterun():
    return shutil.which("prterun", path=f"{os.environ['PATH']}:{PEERS}/ompi/bin")
