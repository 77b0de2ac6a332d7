"""The conversions between a foreign ABI's constants and the standard ABI's."""
import re

from foreign_abi import ADDRESS_FAMILIES, HANDLE_FAMILIES, Abi
from headers import TYPES, read_constants

BIT_FAMILIES = {"AccessMode", "Assertion"}
NATIVE_TYPES = {"Safety": "MPI_T_cb_safety", "Ordering": "MPI_T_source_order",
                "Displacement": "MPI_Offset", **ADDRESS_FAMILIES,
                **{family: "MPI_" + family for family in HANDLE_FAMILIES}}
# A value outside these families' constants is an ordinary number, whatever it means natively.
OPEN_FAMILIES = {"BlockSize", "Displacement", *ADDRESS_FAMILIES}
INVALID_VALUE = -32000  # In no family on either side.


def native_values() -> dict[str, int]:
    values = {name: value for types in read_constants().values() for values in types.values()
              for name, value in values.items()}
    enumerators = re.findall(r"(MPI_\w+) = (\d+)", TYPES.read_text())
    return values | {name: int(value) for name, value in enumerators}


def switch(pairs: dict[int, int], otherwise: str) -> str:
    cases = "".join(f"      case {key}: return {value};\n" for key, value in pairs.items())
    return f"    switch (value) {{\n{cases}      default: return {otherwise};\n    }}\n"


def bits(pairs: dict[int, int]) -> str:
    known = sum(pairs)
    terms = "".join(f" | (value & {key} ? {value} : 0)" for key, value in pairs.items())
    return f"    return (value & ~{known} ? 1 << 30 : 0){terms};\n"


def conversions(abi: Abi, family: str, native: dict[str, int]) -> tuple[str, str]:
    values = abi.families[family]
    inward = {value: native[abi.same_as.get(name, name)] for name, value in values.items()}
    outward = {native[name]: value for name, value in values.items() if name not in abi.same_as}
    outward |= {native[name]: values[other] for name, other in abi.reported_as.items()
                if other in values}
    if family in BIT_FAMILIES:
        return bits(inward), bits(outward)
    if family in HANDLE_FAMILIES or family == "Keyval":
        return ("    if (is_user_number(value)) return user_number_in(value);\n"
                + switch(inward, "0"),
                "    if (value >= first_user_slot) return user_number_out(value);\n"
                + switch(outward, str(values.get("MPI_KEYVAL_INVALID", "invalid_number"))))
    if family == "Error":
        # Added codes follow MPI_ERR_LASTCODE on each side.
        last = values["MPI_ERR_LASTCODE"]
        # Where ours would be taken for added ones, codes of the class MPIX_ERR_GPU become "other".
        own = ("value" if last > native["MPI_ERR_LASTCODE"]
               else f"value >= MPIX_ERR_GPU ? {values['MPI_ERR_OTHER']} : value")
        return (switch(inward, f"value > {last} ? value - {last} + MPI_ERR_LASTCODE : value"),
                switch(outward, f"value > MPI_ERR_LASTCODE ? value - MPI_ERR_LASTCODE + {last} "
                                f": {own}"))
    if family not in OPEN_FAMILIES:
        inward = {value: INVALID_VALUE for value in outward} | inward
    return switch(inward, "value"), switch(outward, "value")


def family_source(abi: Abi, family: str, native: dict[str, int]) -> str:
    to_native, to_foreign = conversions(abi, family, native)
    template = ("HandleFamily" if family in HANDLE_FAMILIES else
                "AddressFamily" if family in ADDRESS_FAMILIES else
                "ErrorFamily" if family == "Error" else "IntegerFamily")
    listed = ", ".join(map(str, abi.families[family].values()))
    return (f"struct {family}Numbers {{\n  using Native = {NATIVE_TYPES.get(family, 'int')};\n"
            + f"  static constexpr int predefined[] = {{{listed}}};\n" * (family in HANDLE_FAMILIES)
            + f"  static constexpr std::int64_t in(std::int64_t value) {{\n{to_native}  }}\n"
            f"  static constexpr std::int64_t out(std::int64_t value) {{\n{to_foreign}  }}\n}};\n"
            f"using {family} = {template}<{family}Numbers>;\n")


def objects_macro(abi: Abi, native: dict[str, int]) -> str:
    """Each object's symbol, size and native handle. Of those with one handle, its own is first."""
    rows = [(name in abi.same_as, f" \\\n  ROW({abi.objects[name]}, {size}, "
             f"{native[abi.same_as.get(name, name)]})")
            for family, size in abi.object_bytes.items() for name in abi.families[family]]
    return "#define BULKHEAD_PREDEFINED_OBJECTS(ROW)" + "".join(row for _, row in sorted(rows))


def values_header(abi: Abi) -> str:
    native = native_values()
    return "\n".join([
        "#pragma once", f'#include "mpi/{abi.folder}/abi.hpp"', objects_macro(abi, native),
        "namespace bulkhead::front_end {",
        f'inline constexpr char abi_name[] = "{abi.name}";',
        *(family_source(abi, family, native) for family in abi.families), "}\n"])
