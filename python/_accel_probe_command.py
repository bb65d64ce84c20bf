"""The wheel's accel-probe command. It is outside the package so as not to wait for its imports."""

import os
import signal
import sys


def main() -> None:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(__file__), "accel_probe", "_native", "accel-probe")
    os.execv(command, ["accel-probe", *sys.argv[1:]])
