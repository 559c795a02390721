"""Starts traindiff's agent, then runs the `sitecustomize` that this one hides, if any.

Every Python that the command starts reads this file, so its syntax suits old ones too.
"""

import os
import sys


def _start_agent():  # type: () -> None
    if sys.version_info[:2] < (3, 9):  # noqa: UP036
        return
    try:
        from traindiff import agent

        agent.start()
    except Exception as error:
        sys.stderr.write("traindiff: its Python hooks did not start: " + repr(error) + "\n")


def _run_hidden_sitecustomize():  # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    path = sys.path[:]
    ours = sys.modules.pop("sitecustomize")
    sys.path[:] = [entry for entry in path if os.path.abspath(entry) != here]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
        sys.path[:0] = [entry for entry in path if os.path.abspath(entry) == here]


_start_agent()
_run_hidden_sitecustomize()
