"""Writes the reference of the C interface from its header.

usage: reference_docs.py OUTPUT
"""

import re
import sys
from pathlib import Path

HEADER = Path(__file__).resolve().parents[1] / "include/gpukeel/gpukeel.h"
INTRODUCTION = """# Reference of the C interface

<!-- ./dev docs writes this from include/gpukeel/gpukeel.h. -->

C99, in `<gpukeel/gpukeel.h>`. Every function is thread-safe, and none throws or prints. [The library](library.md) is the guide, and has the
C++ wrapper; [Metrics](metrics.md) explains each metric, status and note.
"""
# By the start of the first declaration of each.
SECTIONS = {
    "typedef enum gpukeel_status": "Statuses, metrics and properties",
    "typedef struct gpukeel_machine": "Machines and readings",
    "typedef enum gpukeel_runtime": "Which GPU a device is",
    "gpukeel_status gpukeel_pcie_json": "PCIe, doctor, support and check",
    "typedef struct gpukeel_meter": "Energy",
    "typedef struct gpukeel_monitor ": "Efficiency",
    "typedef enum gpukeel_memory_kind": "Sharing",
    "const char* gpukeel_metric_name": "Names and errors",
}


def page() -> str:
    body = HEADER.read_text().split('extern "C" {\n#endif\n')[1].split("#ifdef __cplusplus")[0]
    body = re.sub(r".*_32_BITS_.*\n", "", body)
    parts = [INTRODUCTION]
    # A comment at the margin is about the declarations up to the next one, or to a blank line.
    for comment, code in re.findall(r"^(?:/\*((?s:.*?))\*/\n)?((?:(?!/\*).+\n)+)", body, re.M):
        parts += [f"## {title}\n" for start, title in SECTIONS.items() if code.startswith(start)]
        words = " ".join(re.sub(r"\n \*", " ", comment).split())
        words = re.sub(r"docs/(\w+)\.md", r"[\1.md](\1.md)", words)
        words = re.sub(r"(\*[a-z]+|\bgpukeel_\w+(?:\(\))?|\bGPUKEEL_\w+)", r"`\1`", words)
        parts += [f"```c\n{code}```\n", *[f"{words}\n"] * bool(words)]
    return "\n".join(parts)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(page())
