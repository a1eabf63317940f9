"""Writes the page of metrics from the tables that are compiled into the command.

usage: metric_docs.py PATH/TO/gpukeel OUTPUT
"""

import json
import subprocess
import sys
from pathlib import Path

PAGE = """<!-- Written by `./dev docs` from src/base/metric.hpp and src/base/reading.hpp. -->
# Metrics

A reading has a value and a source, or a reason why it has none. [Readings](readings.md) says where the values
come from. In C, a name is written in capitals: `GPUKEEL_POWER`, `GPUKEEL_ASLEEP`, `GPUKEEL_NOTE_INCLUDES_CPU`.

{metrics}

## Why a reading is absent

{reasons}

## Notes on a value

{notes}
"""


def table(rows: list[dict[str, str]]) -> str:
    lines = [[key.capitalize() for key in rows[0]], ["---"] * len(rows[0])]
    lines += [[f"`{value}`" if key == "name" else value for key, value in row.items()] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main() -> None:
    listed = subprocess.run([sys.argv[1], "metric", "--list", "--json"], capture_output=True, check=True)
    tables = json.loads(listed.stdout)
    Path(sys.argv[2]).write_text(
        PAGE.format(**{key: table(tables[key]) for key in ("metrics", "reasons", "notes")})
    )


if __name__ == "__main__":
    main()
