"""The functions of OpenSHMEM 1.5, by the specification's sections and tables of types.

It is written apart from shmem/calls.toml, so that a slip in one shows against the other.
"""
from itertools import product

RMA = """float double longdouble char schar short int long longlong uchar ushort uint ulong
    ulonglong int8 int16 int32 int64 uint8 uint16 uint32 uint64 size ptrdiff"""
AMO = "int long longlong uint ulong ulonglong int32 int64 uint32 uint64 size ptrdiff"
BITWISE_AMO = "uint ulong ulonglong int32 int64 uint32 uint64"
BITWISE_REDUCE = """uchar ushort uint ulong ulonglong int8 int16 int32 int64 uint8 uint16 uint32
    uint64 size"""
OLD_INTEGERS = "short int long longlong"
OLD_ORDERED = OLD_INTEGERS + " float double longdouble"
COMPLEX = " complexf complexd"
BOTH = "shmem shmem_ctx"


def names(pattern, *choices):
    return {pattern.format(*words) for words in product(*(text.split() for text in choices))}


def with_nbi(functions):
    return functions | {name + "_nbi" for name in functions}


FUNCTIONS = set().union(
    names("shmem_{}", """init my_pe n_pes finalize global_exit pe_accessible addr_accessible ptr
        info_get_version info_get_name init_thread query_thread malloc free realloc align
        malloc_with_hints calloc signal_fetch signal_wait_until barrier_all sync_all set_lock
        test_lock clear_lock pcontrol ctx_create ctx_destroy ctx_get_team"""),
    names("shmem_team_{}", """my_pe n_pes get_config translate_pe split_strided split_2d destroy
        create_ctx sync"""),
    names("{}_{}", BOTH, "fence quiet"),
    names("{}_{}_{}", BOTH, RMA, "p g iput iget"),
    with_nbi(names("{}_{}_{}", BOTH, RMA, "put get put_signal")),
    with_nbi(names("{}_{}{}", BOTH, "put get", "8 16 32 64 128 mem")),
    with_nbi(names("{}_put{}_signal", BOTH, "8 16 32 64 128 mem")),
    names("{}_{}{}", BOTH, "iput iget", "8 16 32 64 128"),
    with_nbi(names("{}_{}_atomic_{}", BOTH, AMO + " float double", "fetch swap")),
    names("{}_{}_atomic_set", BOTH, AMO + " float double"),
    with_nbi(names("{}_{}_atomic_{}", BOTH, AMO, "compare_swap fetch_inc fetch_add")),
    names("{}_{}_atomic_{}", BOTH, AMO, "inc add"),
    with_nbi(names("{}_{}_atomic_fetch_{}", BOTH, BITWISE_AMO, "and or xor")),
    names("{}_{}_atomic_{}", BOTH, BITWISE_AMO, "and or xor"),
    names("shmem_{}_{}", RMA, "alltoall alltoalls broadcast collect fcollect"),
    names("shmem_{}mem", "alltoall alltoalls broadcast collect fcollect"),
    names("shmem_{}_{}_reduce", BITWISE_REDUCE, "and or xor"),
    names("shmem_{}_{}_reduce", RMA, "max min"),
    names("shmem_{}_{}_reduce", RMA + COMPLEX, "sum prod"),
    names("shmem_{}_{}", AMO + " short ushort", "wait_until test"),
    names("shmem_{}_{}_{}", AMO + " short ushort", "wait_until test",
          "all any some all_vector any_vector some_vector"),
    # Deprecated
    names("{}", """start_pes _my_pe _num_pes shmalloc shfree shrealloc shmemalign shmem_wait
        shmem_wait_until shmem_barrier shmem_sync"""),
    names("shmem_{}", """clear_cache_inv set_cache_inv clear_cache_line_inv set_cache_line_inv
        udcflush udcflush_line"""),
    names("shmem_{}_wait", OLD_INTEGERS),
    names("shmem_{}_{}", "int long longlong float double", "fetch set swap"),
    names("shmem_{}_{}", "int long longlong", "cswap finc inc fadd add"),
    names("shmem_{}{}", "alltoall alltoalls broadcast collect fcollect", "32 64"),
    names("shmem_{}_{}_to_all", OLD_INTEGERS, "and or xor"),
    names("shmem_{}_{}_to_all", OLD_ORDERED, "max min"),
    names("shmem_{}_{}_to_all", OLD_ORDERED + COMPLEX, "sum prod"))
