"""The library has every C function of the MPI 5.0 standard ABI."""
import re
from pathlib import Path

from peers import mpich_prefix

LIST = Path(__file__).with_name("standard_functions.txt").read_text()
FUNCTIONS = {f"MPI_{word.rstrip('+')}{form}"
             for word in re.sub("#.*", "", LIST).split()
             for form in ["", "_c"][:1 + word.endswith("+")]}


def test_each_is_exported_with_its_profiling_twin(bulkhead):
    listing = bulkhead.run("nm", "-D", "--defined-only", bulkhead.prefix / "lib/libmpi_abi.so.1")
    exported = set(re.findall(r" [TW] (\w+)", listing.stdout))
    assert len(FUNCTIONS) == 662
    assert (FUNCTIONS | {"P" + name for name in FUNCTIONS}) - exported == set()


def test_the_list_equals_mpichs():
    header = (mpich_prefix() / "include/mpi_abi.h").read_text()
    assert set(re.findall(r"^\w+ (MPI_\w+)\(", header, re.MULTILINE)) == FUNCTIONS
