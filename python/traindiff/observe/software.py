"""Notes the software that the training has loaded. The launcher reads and judges the files."""

from __future__ import annotations

import os
import sys

from traindiff.core import libraries, notes, recorder, settings, sites
from traindiff.observe import package_uses, unordered

_listed: set[str] = set()


def _note_versions() -> None:
    versions = {"python": ".".join(map(str, sys.version_info[:3]))}
    for name, module in list(sys.modules.items()):
        if "." in name or name.startswith("_"):
            continue
        # Through __dict__, because asking a lazy module for an attribute imports more of it.
        attributes = getattr(module, "__dict__", {})
        version, path = attributes.get("__version__"), attributes.get("__file__")
        if isinstance(version, str) and not libraries.is_standard_library(str(path)):
            versions[name] = str(version)
    notes.packages({name: text for name, text in versions.items() if name != "type"})


def note() -> None:
    _note_versions()
    note_files()
    unordered.note_all()


def _absolute(path: str) -> str:
    return path if path.startswith("/") else os.path.join(settings.START_FOLDER, path)


def note_files() -> None:
    """Lists the import path and the modules; see src/launch/provenance/loaded_files.hpp."""
    records = ["P" + _absolute(entry) for entry in sys.path if isinstance(entry, str)]
    for name, module in list(sys.modules.items()):
        path = sites.file_of(module)
        if path is None or path in _listed or libraries.is_agent(path):
            continue
        if module.__dict__.get("__name__") != name:  # an alias
            continue
        _listed.add(path)
        is_standard = libraries.is_standard_library(path)
        records.append("S" + path if is_standard else f"M{name}={_absolute(path)}")
    if settings.RECORDING:
        records += package_uses.new_records()
        import ctypes

        text = os.fsencode("\0".join(records) + "\0")
        recorder.library().traindiff_agent_loaded(text, ctypes.c_size_t(len(text)))
