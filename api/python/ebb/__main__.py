"""The `ebb` command, which the package carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would pass that on
    os.execv(Path(__file__).parent / "bin" / "ebb", ["ebb", *sys.argv[1:]])


if __name__ == "__main__":
    main()
