"""Checks that every include points down the list in src/layers.txt, and that only host touches the machine."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"')
# Above the door there is no absolute path into the machine, and no other way to its state.
BYPASS = re.compile(
    r'"/(sys|proc)/|\b(dlopen|getenv|secure_getenv|fopen|ifstream|opendir|openat)\b(?!")|(?<!\w)::open\('
)


def faults(project: Path) -> Iterator[str]:
    lines = (project / "src/layers.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    rank = {name: number for number, row in enumerate(rows) for name in row}
    for path in sorted((project / "src").glob("*/**/*.[ch]pp")):
        shown = path.relative_to(project)
        own = shown.parts[1]
        if own not in rank:
            yield f"{shown}: src/{own} is not in src/layers.txt"
            continue
        for number, line in enumerate(path.read_text().splitlines(), 1):
            included = INCLUDE.match(line)
            used = included[1].split("/")[0] if included else own
            if used != own and rank.get(used, len(rows)) >= rank[own]:
                yield f"{shown}:{number}: {own} may not use {used}"
            if rank[own] > rank["host"] and BYPASS.search(line.split("//")[0]):
                yield f"{shown}:{number}: only src/host may touch the machine"
    wmma = project.resolve() / "include/gpukeel/wmma"
    for path in sorted((project / "include").rglob("*.h*")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            included = INCLUDE.match(line)
            # The wave-matrix header is found through two include paths, so its parts name each other relatively.
            if included and not (
                wmma in path.resolve().parents
                and wmma in (path.parent / included[1]).resolve().parents
                and (path.parent / included[1]).exists()
            ):
                yield f"{path.relative_to(project)}:{number}: a public header may not use a private one"


def main() -> int:
    found = list(faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]))
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
