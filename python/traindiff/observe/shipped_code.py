"""Finds the user's lines again in functions that cloudpickle has sent to a worker.

It takes the file's name off their code, but leaves it among their globals.
"""

from __future__ import annotations

from types import CodeType
from typing import Any

from traindiff.core import imports, patching, sites

_PACKAGES = ("cloudpickle", "joblib.externals.cloudpickle", "ray.cloudpickle")


def _renamed(code: CodeType, name: str) -> CodeType:
    inner = tuple(_renamed(it, name) if type(it) is CodeType else it for it in code.co_consts)
    return code.replace(co_filename=name, co_consts=inner)


def _making(original: Any, code: CodeType, module: dict[str, Any], /, *args: Any) -> Any:
    """The new name is still no file's, so that whatever reads sources behaves as before."""
    if code.co_filename == "<dynamic-code>" and sites.is_user_file(str(module.get("__file__"))):
        code = _renamed(code, f"{sites.SHIPPED}{module['__file__']}>")
    return original(code, module, *args)


def install() -> None:
    for package in _PACKAGES:
        imports.when_imported(
            f"{package}.cloudpickle",
            lambda it: patching.around(it, "_make_function", _making, optional=True),
        )
