"""The linker's names for Fortran's procedures, as gfortran spells them."""
from table import Call

# What only Fortran has, by the function in procedures.hpp that does it.
CALLBACKS = {
    "copy_nothing": [f"MPI_{kind}NULL_COPY_FN" for kind in ("", "COMM_", "TYPE_", "WIN_")],
    "delete_nothing": [f"MPI_{kind}NULL_DELETE_FN" for kind in ("", "COMM_", "TYPE_", "WIN_")],
    "copy_narrow_value": ["MPI_DUP_FN"],
    "copy_value": [f"MPI_{kind}_DUP_FN" for kind in ("COMM", "TYPE", "WIN")],
    "convert_nothing": ["MPI_CONVERSION_FN_NULL", "MPI_CONVERSION_FN_NULL_C"],
}


class Names:
    """Bulkhead's own, which are the standard's."""

    header = "mpi/fortran/procedures.hpp"
    headers = ["buffers", "callbacks", "recovery", "strings"]
    has_interoperable_entries = True
    has_descriptors = True  # For the choice buffers of mpi_f08.
    adapts_callbacks = False  # Those without an extra state, if C's handles are not Fortran's.

    def spellings(self, call: Call, form: str) -> list[str]:
        """The names of a C function, if it exists."""
        return ["P" + form, *call.aliases(form)]

    def old(self, name: str) -> list[str]:
        return [name.lower() + "_"]

    def modern(self, name: str, suffix: str) -> list[str]:
        return [f"{name}{suffix}_".lower()]

    def callback(self, name: str) -> list[str]:
        return self.old(name)

    def own_procedures(self) -> dict[str, list[str]]:
        symbols = {function: [symbol for name in names for symbol in self.callback(name)]
                   for function, names in CALLBACKS.items()}
        symbols["do_nothing"] = [symbol for name in ("MPI_F_sync_reg", "PMPI_F_sync_reg")
                                 for symbol in self.old(name) + self.modern(name, "_f08ts")]
        symbols["give_element_size"] = ["mpi_sizeof_f08ts_"]
        return symbols

    def variables(self) -> list[str]:
        return []


def interoperable_entry(procedure: str) -> str:
    return "bulkhead_" + procedure.lower()


def aliases(function: str, symbols: list[str]) -> str:
    """Weak, so that a profiler may replace each."""
    return "".join(f'decltype({function}) {symbol} __attribute__((weak, alias("{function}")));\n'
                   for symbol in dict.fromkeys(symbols))


def exported(code: str) -> str:
    return f'#pragma GCC visibility push(default)\nextern "C" {{\n{code}}}\n' \
           "#pragma GCC visibility pop\n"


def own_names(names: Names) -> str:
    procedures = names.own_procedures()
    is_null = " || ".join(f"procedure == reinterpret_cast<Procedure*>({symbol})"
                          for symbol in procedures["convert_nothing"])
    code = "".join(aliases(function, symbols) for function, symbols in procedures.items())
    return (f'#include "{names.header}"\nnamespace bulkhead::fortran {{\n'
            + exported(code + "".join(names.variables()))
            + f"bool is_null_conversion(Procedure* procedure) {{ return {is_null}; }}\n}}\n")
