"""Prints what src/packages/python.cpp needs to know of this Python, as one line of JSON."""

from __future__ import annotations

import configparser
import json
import os
import platform
import site
import sys


def _package_folders() -> list[str]:
    """Also those that a .pth file adds, as where one environment inherits from another."""
    own = {*site.getsitepackages(), site.getusersitepackages()}
    return [
        folder
        for folder in sys.path
        if os.path.isdir(folder) and (folder in own or folder.rstrip("/").endswith("-packages"))
    ]


def _markers() -> dict[str, str]:
    return {
        "implementation_name": sys.implementation.name,
        "implementation_version": ".".join(map(str, sys.implementation.version[:3])),
        "os_name": os.name,
        "platform_machine": platform.machine(),
        "platform_python_implementation": platform.python_implementation(),
        "platform_release": platform.release(),
        "platform_system": platform.system(),
        "platform_version": platform.version(),
        "python_full_version": ".".join(map(str, sys.version_info[:3])),
        "python_version": ".".join(map(str, sys.version_info[:2])),
        "sys_platform": sys.platform,
    }


def _pip_files() -> list[str]:
    """In pip's order, the weakest first. The environment need not have a pip to ask."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    users = [os.path.expanduser("~/.pip/pip.conf"), f"{home}/pip/pip.conf"]
    return [
        *(f"{folder}/pip/pip.conf" for folder in shared),
        "/etc/pip.conf",
        *([] if os.path.exists(named) else users),
        f"{sys.prefix}/pip.conf",
        named,
    ]


def _pip_options() -> dict[str, str]:
    files = configparser.RawConfigParser(strict=False)
    files.read(_pip_files(), encoding="utf-8-sig")
    sections = [name for name in ("global", "install") if files.has_section(name)]
    options = [option for name in sections for option in files.items(name)]
    options += [(name[4:], text) for name, text in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): text for name, text in options if text}


if __name__ == "__main__":
    description = {
        "base": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
        "prefix": sys.prefix,
        "cache_tag": sys.implementation.cache_tag,
        "folders": _package_folders(),
        "markers": _markers(),
        "pip": _pip_options(),
    }
    print("\n" + json.dumps(description))
