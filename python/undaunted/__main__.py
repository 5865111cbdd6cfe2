"""The `undaunted` command."""

import signal
import sys

from undaunted import _native


def main() -> int:
    # Python's handler only sets a flag, which nothing would look at while the command runs.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["undaunted", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
