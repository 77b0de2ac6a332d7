"""What `pytest --gpu` adds: the driver's stand-in, and the mirror that gives tests GPU buffers."""
from harness import TESTS

GPU = TESTS / "gpu"
# Tests that were written for host memory, and run on GPU buffers too.
MIRRORED = {TESTS / f"{name}.c" for name in """
    p2p/after_a_death p2p/cancel p2p/flow_control p2p/heads p2p/matching p2p/requests p2p/sizes
    collectives/failures collectives/in_flight collectives/long_vectors collectives/model
    collectives/same_bits topology/graphs topology/grids datatype/operations datatype/random_types
    ft/dead_member ft/dead_peer ft/revoke ft/wildcards recovery/kit window/atomics window/transfers
    io/representations io/views""".split()}


def stand_in_folder(bulkhead):
    first, *others = sorted((GPU / "stand_in").glob("*.cpp"))
    library = bulkhead.compile(first, *others, "-std=c++20", "-O1", "-shared", "-fPIC",
                               "-Wl,--as-needed,-soname,libcuda.so.1,-z,nodelete")
    try:
        (library.parent / "libcuda.so.1").symlink_to(library)
    except FileExistsError:
        pass
    return library.parent


def driver_env(bulkhead, kind):
    return {"LD_LIBRARY_PATH": str(stand_in_folder(bulkhead))} if kind == "stand-in" else {}


def mirror_flags(bulkhead):
    return [str(bulkhead.compile(GPU / "mirror.cpp", "-std=c++20", "-O1", "-shared", "-fPIC"))]
