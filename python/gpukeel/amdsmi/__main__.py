"""usage: python -m gpukeel.amdsmi SCRIPT [ARGS]
       python -m gpukeel.amdsmi -m MODULE [ARGS]

Runs a Python program, and the Python processes that it starts, with gpukeel's stand-in as their `amdsmi`."""

import os
import sys
from pathlib import Path


def interpreter_options() -> list[str]:
    """Those that this one was given. Python tells only from 3.10 on."""
    words = (
        getattr(sys, "orig_argv", None)
        or os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")[:-1]
    )
    own = words[1 : len(words) - len(sys.argv) + 1]
    # They end in "-m gpukeel.amdsmi", which may be joined to others, as in -um.
    own = (
        [*own[:-2], own[-2][:-1]]
        if own[-1] == __package__
        else [*own[:-1], own[-1].partition("m" + __package__)[0]]
    )
    return [word for word in own if word != "-"] if own[0].startswith("-") else []


def main() -> int:
    if sys.argv[1:2] in ([], ["-h"], ["--help"]):
        print(__doc__, file=sys.stdout if sys.argv[1:] else sys.stderr)
        return 0 if sys.argv[1:] else 2
    folder = Path(__file__).resolve().with_name("_stand_in")
    if sys.flags.ignore_environment or os.pathsep in str(folder):
        print(
            "gpukeel: the stand-in travels in PYTHONPATH, so -E, -I and a colon in its path rule it out",
            file=sys.stderr,
        )
        return 2
    variables = dict(os.environ)
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), variables.get("PYTHONPATH")]))
    # CodeCarbon looks for AMD GPUs only where `rocm-smi --help` works. A real one comes first.
    variables["PATH"] = os.pathsep.join([variables.get("PATH", os.defpath), str(folder / "bin")])
    os.execve(sys.executable, [sys.executable, *interpreter_options(), *sys.argv[1:]], variables)


if __name__ == "__main__":
    sys.exit(main())
