"""Stands for the agent's package, which lies where the program looks for it."""

import os

__path__[:] = [
    os.path.join(__path__[0], "_installed", "lib", "traindiff", "agent", "traindiff"),
    __path__[0],
]


def __getattr__(name: str) -> object:
    from traindiff.api import find

    return find(name)
