"""Reads the description of another MPI's binary interface, mpi/NAME/abi.toml."""
import re
from dataclasses import dataclass, field
from pathlib import Path

from kinds import HANDLES
from table import ROOT, Call, TableError, all_calls, read_table
from toml_file import read_toml

HANDLE_FAMILIES = {handle.c_type.removeprefix("MPI_") for handle in HANDLES.values()}
# Their constants are values of a pointer itself, and not of what it points to.
ADDRESS_FAMILIES = {"Buffer": "void*", "Weights": "int*", "Status": "MPI_Status*",
                    "PvarHandle": "MPI_T_pvar_handle"}


@dataclass
class Abi:
    folder: str
    name: str
    families: dict[str, dict[str, int]]
    objects: dict[str, str]  # The symbol whose address is a predefined handle in C.
    limits: dict[str, int]
    lacks: list[str] = field(default_factory=list)
    by_hand: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    own_calls: str = ""
    headers: list[str] = field(default_factory=list)
    prologues: dict[str, str] = field(default_factory=dict)
    other_names: dict[str, str] = field(default_factory=dict)
    same_as: dict[str, str] = field(default_factory=dict)
    reported_as: dict[str, str] = field(default_factory=dict)
    object_bytes: dict[str, int] = field(default_factory=dict)

    def has(self, function: str) -> bool:
        return not any(re.fullmatch(pattern, function) for pattern in self.lacks)

    def calls(self) -> list[Call]:
        """Without those that this ABI defines in a way of its own."""
        own = {call.name for table in self.own_tables() for call in read_table(table)}
        return [call for call in all_calls(with_removed=True)
                if self.has(call.forms()[0][0]) and call.name not in own]

    def own_tables(self) -> list[Path]:
        return [ROOT / "mpi" / self.folder / self.own_calls] if self.own_calls else []

    def calls_for_bindings(self) -> list[Call]:
        """With those that only this ABI has."""
        return self.calls() + [call for table in self.own_tables() for call in read_table(table)]

    def names(self, call: Call, form: str) -> list[str]:
        """All of one function's, with the profiling name first."""
        others = [prefix + re.sub(pattern, name, form) for pattern, name in self.other_names.items()
                  if re.fullmatch(pattern, form) for prefix in ("", "P")]
        return ["P" + form, *call.aliases(form), *others]


def read(path: Path) -> Abi:
    entries = read_toml(path)
    families: dict[str, dict[str, int]] = {}
    objects = {}
    for family in [key for key in entries if key[0].isupper()]:
        families[family] = {}
        for name, value in entries.pop(family).items():
            if isinstance(value, list):
                value, objects[name] = value
            families[family][name] = value - (value >= 1 << 31) * (1 << 32)
    try:
        abi = Abi(folder=path.resolve().parent.name, families=families, objects=objects, **entries)
    except TypeError as error:
        raise TableError(f"{path}: {error}") from None
    for call in abi.calls():
        for parameter in call.parameters:
            if parameter.family and parameter.family not in families:
                raise TableError(f"{path} lacks [{parameter.family}], which {call.name} needs")
    return abi
