"""The linker's names that the front ends' Fortran libraries have in common."""
from foreign_abi import HANDLE_FAMILIES, Abi
from fortran_names import Names
from table import Call


def in_module(module: str, name: str) -> str:
    return f"__{module}_MOD_{name.lower()}"


class ForeignNames(Names):
    header = "mpi/fortran/module_procedures.hpp"
    headers = ["buffers", "callbacks", "strings"]
    has_interoperable_entries = False
    synonyms = {"MPI_LONG_LONG_INT": "MPI_LONG_LONG", "MPI_C_COMPLEX": "MPI_C_FLOAT_COMPLEX"}

    def __init__(self, abi: Abi) -> None:
        self.abi = abi

    def spellings(self, call: Call, form: str) -> list[str]:
        return self.abi.names(call, form) if self.abi.has(form) else []

    def old(self, name: str) -> list[str]:
        """Not the bare names: preloaded, they would replace C programs' own functions."""
        return [name.lower() + "_", name.lower() + "__"]

    def handles(self) -> dict[str, int]:
        handles = {name: value for family, values in self.abi.families.items()
                   if family in HANDLE_FAMILIES for name, value in values.items()}
        return handles | {name: handles[other] for name, other in self.synonyms.items()}

    def handle_constants(self, module: str) -> list[str]:
        """gfortran keeps a named constant of a derived type in the library."""
        return [f"extern const int {in_module(module, name)} = {value};\n"
                for name, value in self.handles().items()]

    def derived_type(self, module: str, name: str, size: int) -> str:
        """What gfortran keeps in the library for a derived type."""
        unique = f"{module}_{name.capitalize()}"
        hashed = 0
        for letter in unique.encode():
            hashed = (hashed * 65599 + letter) % 2**32
        initial, copy, table = (f"__{module}_MOD___{part}_{unique}"
                                for part in ("def_init", "copy", "vtab"))
        return (f"char {initial}[{size}];\n"
                f"void {copy}(const void* from, void* to) {{ std::memcpy(to, from, {size}); }}\n"
                f"TypeTable {table}{{{hashed % 10**8}, {size}, {{}}, {initial}, "
                f"{copy}, {{}}, {{}}}};\n")
