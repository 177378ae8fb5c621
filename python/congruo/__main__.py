"""The `congruo` command."""

import os
import signal
import sys

from congruo import _native


def main() -> None:
    # Python's handler would only set a flag that nothing reads until the command ends.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.update(_native.environment(sys.argv))
    sys.exit(_native.command_line(sys.argv))


if __name__ == "__main__":
    main()
