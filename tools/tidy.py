"""Runs clang-tidy on every file of a configured build. A file that passed is not checked again until it, or
something that it includes, changes."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
SETTINGS = Path(__file__).resolve().parents[1] / ".clang-tidy"


def fingerprint(entry: dict[str, str]) -> str:
    """Of the settings, the command, and the project's files that the command reads."""
    words = shlex.split(entry["command"])
    output = words.index("-o")
    del words[output : output + 2]
    rule = subprocess.run(
        [*words, "-MM", "-w"], cwd=entry["directory"], capture_output=True, text=True, check=False
    )
    digest = hashlib.sha256(SETTINGS.read_bytes() + entry["command"].encode() + rule.stderr.encode())
    for name in shlex.split(rule.stdout.replace("\\\n", " "))[1:]:
        digest.update(Path(entry["directory"], name).read_bytes())
    return digest.hexdigest()


def check(build: Path, entry: dict[str, str]) -> bool:
    passed = build / "passed" / fingerprint(entry)
    if passed.exists():
        return True
    command = [TIDY, "--quiet", f"--config-file={SETTINGS}", "-p", str(build), entry["file"]]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, file=sys.stderr)
        return False
    passed.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    (build / "passed").mkdir(exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    written = [entry for entry in entries if not entry["file"].endswith("embedded.cpp")]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: check(build, entry), written))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
