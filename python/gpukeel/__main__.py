"""`python -m gpukeel` is the command, for where the environment's scripts are not on the PATH."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    package = Path(__file__).resolve().parent
    # Beside site-packages' prefix, as pip installs it; else in a checkout.
    folders = [folder / "bin" for folder in list(package.parents)[:5]] + [
        package.parents[1] / "build/release/bin"
    ]
    command = next((folder / "gpukeel" for folder in folders if (folder / "gpukeel").is_file()), None)
    if command is None:
        sys.exit(f"gpukeel: the command is not installed beside {package}")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(command, ["gpukeel", *sys.argv[1:]])


if __name__ == "__main__":
    main()
