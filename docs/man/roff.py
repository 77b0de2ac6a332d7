"""Turns the Markdown that docs/ uses into the markup of man pages."""
import re
from typing import Iterator

LIST_ITEM = r"(-|\d+\.) (.*)"


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("`", r"\(ga")
    text = re.sub(r"[^ -~]", lambda letter: rf"\[u{ord(letter[0]):04X}]", text.expandtabs())
    return r"\&" * text.startswith(".") + text


def inline(text: str) -> str:
    """A link to another page becomes the name of its man page."""
    text = re.sub(r"\[([\w-]+)\.md\]\([^)]*\)", r"**bulkhead-\1**(7)", text)
    text = re.sub(r"\[([^]]+)\]\(([\w-]+)\.md[^)]*\)", r"\1 (see **bulkhead-\2**(7))", text)
    text = re.sub(r"\[([^]]+)\]\([\w./#:-]+\)", r"\1", text)
    pieces = re.split(r"(`[^`]+`|\*\*[^*]+\*\*)", text)
    return "".join(rf"\fB{escaped(piece[1:-1] if piece[0] == '`' else piece[2:-2])}\fR"
                   if index % 2 else escaped(piece) for index, piece in enumerate(pieces))


def verbatim(lines: list[str]) -> list[str]:
    return [".PP", ".EX", *map(escaped, lines), ".EE"]


def cells(row: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1]]


def table(rows: list[str]) -> Iterator[str]:
    """A list, since a terminal is too narrow for columns of sentences."""
    headings = cells(rows[0])
    for row in map(cells, rows[2:]):
        yield from (".TP", inline(row[0]) or r"\&")
        for heading, cell in zip(headings[1:], row[1:]):
            if cell:
                yield from (inline(f"{heading}: {cell}" if len(headings) > 2 else cell), ".br")


def blocks(markdown: str) -> Iterator[list[str]]:
    for block in re.findall(r"^```.*?^```|(?:^(?!```)[^\n]+\n?)+", markdown, re.M | re.S):
        yield block.splitlines()


def from_markdown(markdown: str) -> Iterator[str]:
    for lines in blocks(markdown):
        if lines[0].startswith("```"):
            yield from verbatim(lines[1:-1])
        elif lines[0].startswith("    "):
            yield from verbatim([line[4:] for line in lines])
        elif lines[0].startswith("|"):
            yield from table(lines)
        elif heading := re.match(r"#(#+) (.*)", lines[0]):
            title = heading[2].replace("`", "").replace('"', "")
            yield f".SH {escaped(title.upper())}" if heading[1] == "#" else f".SS {escaped(title)}"
            yield from from_markdown("\n".join(lines[1:]))
        elif not lines[0].startswith(("# ", "![")):
            yield from paragraph(lines)


def paragraph(lines: list[str]) -> Iterator[str]:
    # A link or a span of code may go over a line's end.
    for part in re.split(rf"\n(?={LIST_ITEM.replace('(', '(?:')})", "\n".join(lines)):
        text = " ".join(part.split())
        if item := re.match(LIST_ITEM, text):
            yield from (".IP " + (r"\(bu" if item[1] == "-" else item[1]) + " 3", inline(item[2]))
        else:
            yield from (".PP", inline(text))
