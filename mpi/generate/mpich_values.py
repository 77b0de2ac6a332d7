"""The conversions between MPICH's constants and the standard ABI's."""
import tomllib

from headers import read_constants
from kinds import HANDLES
from table import ROOT

VALUES = ROOT / "mpi/mpich/values.toml"
HANDLE_FAMILIES = {handle.c_type.removeprefix("MPI_") for handle in HANDLES.values()}
BIT_FAMILIES = {"AccessMode", "Assertion"}
NATIVE_TYPES = {"Safety": "MPI_T_cb_safety", "Ordering": "MPI_T_source_order",
                "Displacement": "MPI_Offset"}
# A value outside these families' constants is an ordinary number, whatever it means natively.
OPEN_FAMILIES = {"Error", "BlockSize", "Displacement"}
INVALID_VALUE = -32000  # In no family on either side.


def read_values() -> dict[str, dict[str, int]]:
    return {family: {name: value - (value >= 1 << 31) * (1 << 32) for name, value in values.items()}
            for family, values in tomllib.loads(VALUES.read_text()).items()}


def switch(pairs: dict[int, int], otherwise: str) -> str:
    cases = "".join(f"      case {key}: return {value};\n" for key, value in pairs.items())
    return f"    switch (value) {{\n{cases}      default: return {otherwise};\n    }}\n"


def bits(pairs: dict[int, int]) -> str:
    known = sum(pairs)
    terms = "".join(f" | (value & {key} ? {value} : 0)" for key, value in pairs.items())
    return f"    return (value & ~{known} ? 1 << 30 : 0){terms};\n"


def conversions(family: str, inward: dict[int, int]) -> tuple[str, str]:
    outward = {native: foreign for foreign, native in inward.items()}
    if family in BIT_FAMILIES:
        return bits(inward), bits(outward)
    if family in HANDLE_FAMILIES or family == "Keyval":
        return ("    if (is_foreign_user_handle(value)) return value & INT_MAX;\n"
                + switch(inward, "0"),
                "    if (value >= first_user_slot) return value | INT_MIN;\n"
                + switch(outward, "0"))
    if family == "Error":
        return (switch(inward, "value > added_error_offset ? value - added_error_offset : value"),
                switch(outward, "value > MPI_ERR_LASTCODE ? value + added_error_offset : value"))
    if family not in OPEN_FAMILIES:
        inward = {native: INVALID_VALUE for native in outward} | inward
    return switch(inward, "value"), switch(outward, "value")


def shortcuts(family: str, inward: dict[int, int]) -> tuple[str, str]:
    """What every message needs, kept out of the long switches."""
    if family == "Error":
        return "", "    if (value == MPI_SUCCESS) [[likely]] return value;\n"
    if family != "Datatype":
        return "", ""
    # Most predefined types differ in their lowest byte. An empty place holds 0, which is no type.
    places = {foreign & 0xff: f"{{{foreign}, {native}}}" for foreign, native in inward.items()
              if foreign >> 24 == 0x4c}
    table = ", ".join(places.get(byte, "{}") for byte in range(256))
    return (f"    static constexpr int by_byte[256][2] = {{{table}}};\n"
            "    const int* pair = by_byte[value & 0xff];\n"
            "    if (pair[0] == value) [[likely]] return Native(std::int64_t{pair[1]});\n"), ""


def family_struct(family: str, inward: dict[int, int]) -> str:
    native = f"MPI_{family}" if family in HANDLE_FAMILIES else NATIVE_TYPES.get(family, "int")
    foreign = "std::int64_t" if family in ("File", "Displacement") else "int"
    to_native, to_foreign = conversions(family, inward)
    short_in, short_out = shortcuts(family, inward)
    return (f"struct {family} {{\n  using Native = {native};\n  using Foreign = {foreign};\n"
            f"  static std::int64_t number_in(std::int64_t value) {{\n{to_native}  }}\n"
            f"  static std::int64_t number_out(std::int64_t value) {{\n{to_foreign}  }}\n"
            f"  [[gnu::always_inline]] static Native in(Foreign value) {{\n{short_in}"
            "    return Native(number_in(value));\n  }\n"
            f"  [[gnu::always_inline]] static Foreign out(Native value) {{\n{short_out}"
            "    return Foreign(number_out(std::int64_t(value)));\n  }\n};\n")


def values_source() -> str:
    native = {name: value for types in read_constants().values() for values in types.values()
              for name, value in values.items()}
    # The two enumerations in mpi-types.h.in.
    native |= {"MPI_T_CB_REQUIRE_NONE": 0, "MPI_T_CB_REQUIRE_MPI_RESTRICTED": 3,
               "MPI_T_CB_REQUIRE_THREAD_SAFE": 15, "MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE": 63,
               "MPI_T_SOURCE_ORDERED": 1, "MPI_T_SOURCE_UNORDERED": 2}
    structs = [family_struct(family, {value: native[name] for name, value in values.items()})
               for family, values in read_values().items()]
    return "namespace bulkhead::mpich {\n" + "\n".join(structs) + "}\n"
