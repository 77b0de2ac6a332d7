"""What the Fortran library of the MPICH front end has of its own: its names, and its mpi.h."""
import re

from fortran_names import Names
from headers import TYPES
from mpich_values import HANDLE_FAMILIES, read_values
from table import Call

STATUS = "typedef struct {\n  int count[2];\n  int MPI_SOURCE, MPI_TAG, MPI_ERROR;\n} MPI_Status;"
OTHER_CONSTANTS = """
#define MPI_BOTTOM ((void*)0)
#define MPI_IN_PLACE ((void*)-1)
#define MPI_BUFFER_AUTOMATIC ((void*)-2)
#define MPI_STATUS_IGNORE ((MPI_Status*)1)
#define MPI_UNDEFINED (-32766)
#define MPI_MAX_LIBRARY_VERSION_STRING 8192
extern int *MPI_UNWEIGHTED, *MPI_WEIGHTS_EMPTY;
"""
# The specific procedures of MPI_Sizeof, by size: in mpi, where each also has a form for arrays,
# and in mpi_f08.
SIZES = {
    1: ("ch ch1 i1", "character xint8"),
    2: ("i2", "xint16"),
    4: ("i i4 l l4 r r4", "logical xint32 xreal32"),
    8: ("cx cx8 d i8 r8", "xcomplex32 xint64 xreal64"),
    16: ("cx16", "xcomplex64 xreal128"),
    32: ("", "xcomplex128"),
}
SYNONYMS = {"MPI_LONG_LONG_INT": "MPI_LONG_LONG", "MPI_C_COMPLEX": "MPI_C_FLOAT_COMPLEX"}


def in_module(module: str, name: str) -> str:
    return f"__{module}_MOD_{name.lower()}"


class MpichNames(Names):
    """Those of MPICH 3.1 and later, built with gfortran."""

    header = "mpi/fortran/mpich/module_procedures.hpp"
    has_interoperable_entries = False

    def old(self, name: str) -> list[str]:
        """Not the bare names: preloaded, they would replace C programs' own functions."""
        return [name.lower() + "_", name.lower() + "__"]

    def modern(self, name: str, suffix: str) -> list[str]:
        spellings = [name + suffix]
        if name.endswith("_c"):  # Until MPICH 4.1.
            spellings.append(name.removesuffix("_c") + suffix + "_large")
        if name.startswith("P"):
            spellings += [re.sub("^PMPI(X?)", r"PMPI\1R", spelling) for spelling in spellings]
        symbols = [spelling.lower() + "_" for spelling in spellings]
        if re.search("Status_f0?8?2f", name):
            symbols.append(in_module("mpi_f08_types", name))
        return symbols

    def callback(self, name: str) -> list[str]:
        return self.old(name) + self.old("P" + name) + [in_module("mpi_f08_callbacks", name)]

    def own_procedures(self) -> dict[str, list[str]]:
        symbols = super().own_procedures()
        # Libraries that start MPI in C call it to prepare MPICH's Fortran part.
        symbols["do_nothing"] += self.old("mpirinitf")
        for function, word in (("same_handles", "eq"), ("different_handles", "neq")):
            symbols[function] = [
                symbol for kind in sorted(HANDLE_FAMILIES) for symbol in (
                    in_module("mpi_constants", kind + word),
                    *(in_module("mpi_f08_types", f"mpi_{kind}_{operands}")
                      for operands in (word, f"f08_{word}_f", f"f_{word}_f08")))]
        for size, (old, modern) in SIZES.items():
            symbols[f"give_size_{size}"] = [
                *(in_module("mpi_sizeofs", f"mpi_sizeof_{name}{form}")
                  for name in old.split() for form in ("", "v")),
                *(in_module("mpi_f08_types", f"mpi_sizeof_{name}") for name in modern.split())]
        return symbols

    def variables(self) -> list[str]:
        """gfortran keeps a named constant of a derived type in the library."""
        handles = {name: value for family, values in read_values().items()
                   if family in HANDLE_FAMILIES for name, value in values.items()}
        handles |= {name: handles[other] for name, other in SYNONYMS.items()}
        return [f"extern const int {in_module('mpi_f08_compile_constants', name)} = {value};\n"
                for name, value in handles.items()]


def types_header() -> str:
    constants = [f"#define {name} (({'MPI_' + family if family in HANDLE_FAMILIES else 'int'})"
                 f"{value})" for family, values in read_values().items()
                 for name, value in values.items() if not name.startswith("MPI_T_")]
    text = TYPES.read_text().replace("@CONSTANTS@", "\n".join(constants) + OTHER_CONSTANTS)
    text = re.sub(r"typedef struct \{[^}]*\} MPI_Status;", STATUS, text)
    text = re.sub(r"typedef struct MPI_ABI_(?!File|T_)\w+\*", "typedef int", text)
    return re.sub(r"#define BULKHEAD_MPI .*", "", text)


def header(calls: list[Call]) -> str:
    prototypes = "".join(f"{call.prototype(prefix + form, large)};\n" for call in calls
                         for form, large in call.forms() for prefix in ("", "P"))
    return f'#pragma once\n#include <mpi-types.h>\nextern "C" {{\n{prototypes}}}\n'
