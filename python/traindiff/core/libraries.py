"""Tells libraries' files from the user's, wherever the libraries were installed."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from traindiff.core import framework_names, settings

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_AGENT = settings.AGENT_FOLDER + os.sep


class _Editable(NamedTuple):
    folder: str  # with a slash at its end
    commands: list[str]  # the programs that were installed with it


def _text_of(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


def _recorded_files(metadata: str) -> list[str]:
    """Relative to the folder that holds `metadata`. Only their first parts are exact."""
    return [row.partition(",")[0].strip('"') for row in _text_of(metadata, "RECORD").splitlines()]


def _editable_project(metadata: str) -> _Editable | None:
    """PEP 610 says how an installer marks one."""
    text = _text_of(metadata, "direct_url.json")
    if '"editable"' not in text:
        return None
    import json
    from urllib.parse import unquote, urlparse

    try:
        origin = json.loads(text)
        folder = unquote(urlparse(origin["url"]).path) if origin["dir_info"]["editable"] else ""
    except (ValueError, KeyError, TypeError):
        return None
    commands = [
        os.path.realpath(os.path.join(metadata, "..", file)) for file in _recorded_files(metadata)
    ]
    return _Editable(os.path.join(os.path.realpath(folder), ""), commands) if folder else None


def _is_in_package_folder(path: str) -> bool:
    return "/site-packages/" in path or "/dist-packages/" in path


class _Installations:
    """What installers have left in the folders of `sys.path`, which the script may extend."""

    def __init__(self) -> None:
        self.elsewhere: tuple[str, ...] = ()  # packages and modules, as from `pip --target`
        self.editable: list[_Editable] = []
        self._path: list[str] = []
        self._folders: set[str] = set()

    def update(self) -> _Installations:
        if self._path != sys.path:
            self._path = list(sys.path)  # First, because reading a file leads back here.
            for entry in self._path:
                if isinstance(entry, str):
                    self._add_folder(os.path.join(os.path.abspath(entry), ""))
        return self

    def _add_folder(self, folder: str) -> None:
        if folder in self._folders or is_standard_library(folder) or is_agent(folder):
            return
        self._folders.add(folder)
        try:
            names = [name for name in settings.real_listdir(folder) if name.endswith(".dist-info")]
        except (OSError, ValueError):
            return
        for metadata in (folder + name for name in names):
            if (project := _editable_project(metadata)) is not None:
                self.editable.append(project)
            elif not _is_in_package_folder(folder):
                tops = {"".join(file.partition("/")[:2]) for file in _recorded_files(metadata)}
                self.elsewhere += tuple(folder + top for top in tops if top.strip("./"))


_installations = _Installations()


def is_agent(path: str) -> bool:
    return path.startswith(_AGENT)


def is_standard_library(path: str) -> bool:
    return path.startswith(("<frozen", _STANDARD_LIBRARY)) and not _is_in_package_folder(path)


def is_installed(path: str) -> bool:
    """Whether an installer has put the file there."""
    return _is_in_package_folder(path) or path.startswith(_installations.update().elsewhere)


def _main_file() -> str:
    arguments = getattr(sys, "argv", None) or [""]
    if arguments[0] == "-m" and hasattr(sys, "orig_argv"):  # Its package is being imported.
        package = sys.orig_argv[-len(arguments)].removeprefix("-m").partition(".")[0]
        return str(getattr(sys.modules.get(package), "__file__", ""))
    return str(arguments[0])


def _is_users_own(project: _Editable) -> bool:
    """People install their own project as editable too. They start in it, or start it."""
    main = os.path.realpath(os.path.join(settings.START_FOLDER, _main_file()))
    places = (os.path.join(settings.START_FOLDER, ""), main)
    return main in project.commands or any(each.startswith(project.folder) for each in places)


def _is_in_framework(path: str) -> bool:
    """Also in one that was built from source, and is only on the path."""
    loaded = (sys.modules.get(name) for name in framework_names.PACKAGES)
    folders = (folder for module in loaded for folder in getattr(module, "__path__", ()))
    return any(path.startswith(os.path.join(folder, "")) for folder in folders)


def is_library(path: str) -> bool:
    """For a file of code."""
    if _is_in_framework(path) or is_installed(os.path.abspath(path)):
        return True
    real = os.path.realpath(path) if _installations.editable else path
    projects = [each for each in _installations.editable if real.startswith(each.folder)]
    # One project may lie inside another.
    return bool(projects) and not _is_users_own(max(projects, key=lambda each: len(each.folder)))
