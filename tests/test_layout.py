"""The rules of docs/architecture.md for includes, headers and globals."""
import graphlib
import re
from pathlib import Path

from harness import ROOT

LAYERS = [
    ["core"],
    ["transports"],
    ["ft", "collectives"],
    ["runtime"],
    ["mpi", "shmem"],
    ["tools", "recovery"],
]
HEIGHT = {folder: height for height, layer in enumerate(LAYERS) for folder in layer}
CORE = "base config bootstrap report inject gpu datatype node engine staging p2p remote".split()
TYPE_DEFINITION = r"(?:class|struct) (\w+)( [^;]*\{.*)?$"
FUNCTION_DECLARATION = r"^(?!inline|template|static|using)[\w\[][^=(;{\n]*?(\w+)\([^{}]*?\);"


def all_includes():
    """Pairs of a source file and a header that it includes."""
    includes = [
        (source.relative_to(ROOT), Path(header))
        for folder in HEIGHT
        for source in (ROOT / folder).rglob("*.[ch]pp")
        for header in re.findall(r'^#include "(\w+/[^"]+)"', source.read_text(), re.MULTILINE)
    ]
    assert len(includes) > 100
    return includes


def test_includes_point_down():
    assert [f"{source} includes {header}" for source, header in all_includes()
            if header.parts[0] != source.parts[0]
            and HEIGHT.get(header.parts[0], len(LAYERS)) >= HEIGHT[source.parts[0]]] == []


def test_includes_point_down_within_core():
    assert [f"{source} includes {header}" for source, header in all_includes()
            if source.parts[0] == "core"
            and CORE.index(header.parts[1]) > CORE.index(source.parts[1])] == []


def test_no_sub_folder_depends_on_itself():
    folders = graphlib.TopologicalSorter()
    for source, header in all_includes():
        if source.parent != header.parent:
            folders.add(source.parent, header.parent)
    assert len(list(folders.static_order())) > 30  # A cycle raises an error that lists it.


def test_no_header_is_a_meeting_place():
    """A header's functions are defined in at most two files, so includes show who calls whom."""
    definers = {}
    for folder in HEIGHT:
        for header in (ROOT / folder).rglob("*.hpp"):
            names = re.findall(FUNCTION_DECLARATION, header.read_text(), re.MULTILINE)
            definition = rf"^\w[^\n(;]*[ *&>](?:{'|'.join(names)})\([^;{{]*\{{"
            definers[header.relative_to(ROOT)] = [
                source.name for source in header.parent.glob("*.cpp")
                if names and re.search(definition, source.read_text(), re.MULTILINE)]
    assert sum(map(len, definers.values())) > 100
    assert {header: files for header, files in definers.items() if len(files) > 2} == {}


def test_each_mutable_global_has_its_reason(bulkhead):
    table = (ROOT / "docs/architecture.md").read_text().partition("\n## Globals\n")[2]
    listed = set(re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", table, re.MULTILINE))))
    symbols = bulkhead.run("objdump", "-tC", bulkhead.prefix / "lib/libmpi_abi.so").stdout
    writable = re.findall(r" \.t?(?:data|bss)\t\w+ +(?:Base +)?(?:\.hidden )?(bulkhead.*)", symbols)
    found = {re.sub(r"\[.*", "", name.rpartition("::")[2]).strip() for name in writable}
    assert "the_engine" in found
    assert found - listed == set()


def test_no_type_name_is_defined_twice():
    """The linker would silently merge the two types' inline functions."""
    places = {}
    for folder in HEIGHT.keys() - {"tools"}:
        for source in (ROOT / folder).rglob("*.[ch]pp"):
            scopes = []
            for line in source.read_text().splitlines():
                if opened := re.fullmatch(r"(?:inline )?namespace ?([\w:]*) \{", line):
                    scopes.append(opened[1])
                elif line.startswith("}  // namespace"):
                    scopes.pop()
                elif all(scopes) and (found := re.match(TYPE_DEFINITION, line)):
                    places.setdefault("::".join([*scopes, found[1]]), []).append(source.name)
    assert len(places) > 100
    assert {name: files for name, files in places.items() if len(files) > 1} == {}
