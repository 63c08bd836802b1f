"""Checks the source's layout against the diagram in docs/architecture.md.

Every folder under user/ is in the diagram, and includes only from the folders below it there.
No modules include each other in a circle, and no folder holds too many. A module is the files of
one name, such as tally.c and tally.h.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from graphlib import CycleError, TopologicalSorter

DIAGRAM = "docs/architecture.md"
MOST_MODULES = 20
SOURCE_SUFFIXES = {".c", ".h", ".cpp", ".py", ".pyx", ".js", ".go", ".rs"}
TOP_FOLDERS = ("bpf", "include", "tests", "user")
INCLUDE_PATH = ("user", "include", ".")


def diagram_folders(root: Path) -> list[Path]:
    """The diagram's folders from the top down. A name's column says whose child it is."""
    diagram = (root / DIAGRAM).read_text().partition("\n    user/\n")[2].partition("\n\n")[0]
    parents = {-1: Path("user")}
    folders = []
    for row in re.finditer(r"^(\W+)(\w+)/", diagram, re.MULTILINE):
        column = len(row[1])
        parents = {at: folder for at, folder in parents.items() if at < column}
        parents[column] = parents[max(parents)] / row[2]
        folders.append(parents[column])
    return folders


def source_files(root: Path) -> list[Path]:
    files = (file for top in TOP_FOLDERS for file in (root / top).rglob("*"))
    return sorted(file.relative_to(root) for file in files if file.suffix in SOURCE_SUFFIXES)


def includes(root: Path, file: Path) -> Iterator[Path]:
    """The project's own headers that a file includes. Generated ones are left out."""
    for name in re.findall(r'^#\s*include "(.+)"', (root / file).read_text(), re.MULTILINE):
        places = (Path(folder, name) for folder in (file.parent, *INCLUDE_PATH))
        yield from [place for place in places if (root / place).exists()][:1]


def crowded_folders(files: list[Path]) -> Iterator[str]:
    modules = defaultdict(set)
    for file in files:
        modules[file.parent].add(file.stem)
    for folder, names in modules.items():
        if len(names) > MOST_MODULES:
            yield f"{folder}/ holds {len(names)} modules. Split it into at most {MOST_MODULES}."


def departures_from_diagram(root: Path, graph: dict[Path, list[Path]]) -> Iterator[str]:
    drawn = diagram_folders(root)
    for folder in drawn:
        if not (root / folder).is_dir():
            yield f"{DIAGRAM} shows {folder}/, which does not exist."
    with_c = {file.parent for file in graph if file.parts[0] == "user"}
    for folder in sorted(with_c - set(drawn)):
        yield f"{folder}/ is missing from the diagram in {DIAGRAM}."
    for file, headers in graph.items():
        above = drawn[: drawn.index(file.parent)] if file.parent in drawn else []
        for header in headers:
            if header.parent in above:
                yield f"{file} includes {header}, whose folder is above its own in {DIAGRAM}."


def circles(graph: dict[Path, list[Path]]) -> Iterator[str]:
    needs: dict[Path, set[Path]] = defaultdict(set)
    for file, headers in graph.items():
        module = file.with_suffix("")
        needs[module] |= {header.with_suffix("") for header in headers} - {module}
    while True:
        try:
            TopologicalSorter(needs).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
            yield "A circle of includes: " + " -> ".join(map(str, circle))
            needs[circle[0]].remove(circle[1])


def faults(root: Path) -> list[str]:
    files = source_files(root)
    graph = {file: list(includes(root, file)) for file in files if file.suffix in (".c", ".h")}
    return [*crowded_folders(files), *departures_from_diagram(root, graph), *circles(graph)]


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path.cwd())) or None)
