"""traindiff's in-process agent, and an optional API for scripts.

The agent observes and intervenes; the launcher does all the judging. It needs nothing but
Python 3.9, and imports no framework that the script does not.
"""

_MODULES = {"log": "logged_values", "compare_models": "in_memory"}


def __getattr__(name: str) -> object:
    # Every watched Python imports this package as it starts, so the API is loaded on demand.
    import importlib

    if name not in _MODULES:
        raise AttributeError(f"module 'traindiff' has no attribute {name!r}")
    return getattr(importlib.import_module(f"traindiff.{_MODULES[name]}"), name)
