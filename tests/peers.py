"""Other MPIs, for the tests of binary compatibility."""
import os
from pathlib import Path

import pytest


def mpich_prefix():
    prefix = Path(os.environ.get("TEST_MPICH") or Path.home() / ".cache/mpi-peers/mpich")
    if not (prefix / "bin/mpicc_abi").exists():
        pytest.skip("needs conda-forge's mpich 5; set TEST_MPICH to its prefix")
    return prefix
