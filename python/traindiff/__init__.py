"""traindiff's in-process agent, and an optional API for scripts.

The agent observes and intervenes; the launcher does all the judging. It needs nothing but
Python 3.9, and imports no framework that the script does not.
"""


def __getattr__(name: str) -> object:
    # Every watched Python imports this package as it starts, so the API is loaded on demand.
    from traindiff.api import find

    return find(name)
