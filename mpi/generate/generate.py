"""Writes the headers."""
import sys
import tomllib
from pathlib import Path

include = Path(__file__).resolve().parents[2] / "include"
lines = []
for subject, types in tomllib.loads((include / "constants.toml").read_text()).items():
    lines += ["", f"/* {subject} */"]
    for c_type, values in types.items():
        for name, value in values.items():
            plain = f"({value})" if value < 0 else str(value)
            lines.append(f"#define {name} " + (plain if c_type == "int" else f"(({c_type}){value})"))
text = (include / "mpi-types.h.in").read_text().replace("@CONSTANTS@", "\n".join(lines[1:]))
for output in sys.argv[1:]:
    Path(output).write_text(text)
