"""Scores the doctor on a folder of labelled reports.

usage: score_reports.py PATH/TO/gpukeel FOLDER [--quiet]

FOLDER/expected.tsv has a row for each report: its file, its cause or "none", and facts such as "also_ok=ID;not=ID".
The answer is the first finding. Advice counts only for a label that names it, and is "none" otherwise.
A false alarm is a fault in a report labelled "none".
"""

import json
import subprocess
import sys
from pathlib import Path


def labels(folder: Path) -> dict[str, list[str]]:
    """The right answers for each file, its cause first."""
    found = {}
    for line in (folder / "expected.tsv").read_text().splitlines():
        name, cause, facts, *_ = [*line.split("\t"), "", ""]
        if (folder / name).is_file():
            others = [
                fact.removeprefix("also_ok=") for fact in facts.split(";") if fact.startswith("also_ok=")
            ]
            found[name] = [cause, *",".join(others).split(",")]
    return found


def main() -> None:
    command, folder = sys.argv[1], Path(sys.argv[2])
    expected = labels(folder)
    ran = subprocess.run(
        [Path(command).resolve(), "doctor", "--each", "--json", *expected],
        cwd=folder,
        capture_output=True,
        check=False,
    )
    right = alarms = wrong = 0
    for report in json.loads(ran.stdout)["reports"]:
        accepted = expected[report["input"]]
        first = (report["findings"] or [None])[0]
        answer = (
            first["id"] if first and (first["severity"] == "fault" or first["id"] in accepted) else "none"
        )
        right += answer in accepted
        alarms += answer not in accepted and accepted[0] == "none"
        wrong += answer not in [*accepted, "none"] and accepted[0] != "none"
        if answer not in accepted and "--quiet" not in sys.argv:
            print(f"{report['input']}: {answer}, not {accepted[0]}")
    missed = len(expected) - right - alarms - wrong
    print(
        f"{right} of {len(expected)} right; {alarms} false alarms, {wrong} wrong causes, {missed} left undecided"
    )


if __name__ == "__main__":
    main()
