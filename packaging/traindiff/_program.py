"""The `traindiff` command of a wheel: it becomes the native program."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "_installed", "bin", "traindiff")
    # Python ignores these signals and may set LC_CTYPE, and the training would inherit both.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as file:
        entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    environment = {name: value for name, _, value in entries if name}
    os.execve(program, ["traindiff", *sys.argv[1:]], environment)
