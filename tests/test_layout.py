"""Includes point down the layers of docs/architecture.md, never up or sideways."""
import re

from harness import ROOT

LAYERS = [
    ["core"],
    ["ft", "collectives", "transports"],
    ["runtime"],
    ["mpi", "shmem"],
    ["tools", "recovery"],
]
HEIGHT = {folder: height for height, layer in enumerate(LAYERS) for folder in layer}


def test_includes_point_down():
    includes = [
        (folder, target, source.relative_to(ROOT))
        for folder in HEIGHT
        for source in (ROOT / folder).rglob("*.[ch]pp")
        for target in re.findall(r'^#include "([^/"]+)/', source.read_text(), re.MULTILINE)
    ]
    assert len(includes) > 100
    assert [f"{source} includes {target}/" for folder, target, source in includes
            if target != folder and HEIGHT.get(target, len(LAYERS)) >= HEIGHT[folder]] == []
