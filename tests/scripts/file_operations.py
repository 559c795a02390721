"""Carries out the lines "OPERATION PATH PATH" of a file, and goes on where one fails."""

import contextlib
import mmap
import os
import shutil
import sys
import tempfile
from pathlib import Path


def put(path, mode, text):
    with open(path, mode) as file:
        file.write(text)


def put_mapped(path, _):
    with open(path, "r+b") as file:
        mapping = mmap.mmap(file.fileno(), 0)
    mapping[:1] = b"!"


def put_through_temporary(path, text):
    with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as file:
        file.write(text)
    os.replace(file.name, path)


OPERATIONS = {
    "write": lambda a, b: put(a, "w", b),
    "append": lambda a, b: put(a, "a", b),
    "patch": lambda a, b: put(a, "r+", b),
    "map": put_mapped,
    "replace": put_through_temporary,
    "truncate": lambda a, _: os.truncate(a, 2),
    "remove": lambda a, _: os.remove(a),
    "remove-tree": lambda a, _: shutil.rmtree(a),
    "rename": shutil.move,
    "swap": shutil.copy2,
    "link": os.link,
    "symlink": os.symlink,
    "folder": lambda a, _: os.makedirs(a),
    "mode": lambda a, _: os.chmod(a, 0o700),
    "touch": lambda a, _: Path(a).touch(),
    "print": lambda a, _: print(a, flush=True),
    "die": lambda *_: os.kill(os.getpid(), 9),
}

for line in Path(sys.argv[1]).read_text().splitlines():
    operation, *paths = line.split()
    with contextlib.suppress(OSError, ValueError):
        OPERATIONS[operation](*paths)
