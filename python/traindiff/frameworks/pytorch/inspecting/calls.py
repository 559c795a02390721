"""Knows which modules are running, and whether they run for the training."""

from __future__ import annotations

import math
import sys
import weakref
from _thread import get_ident
from collections import deque
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

import torch

from traindiff.core import inspection, notes, patching, sites
from traindiff.frameworks.pytorch import modules, private

_MOST_SPANS = 256
CHECKPOINTING = ("torch.utils.checkpoint", "deepspeed.runtime.activation_checkpointing")


class Call(NamedTuple):
    module: Any
    name: str | None  # None for a module that is part of no model
    is_wrapped: bool  # the call around it is that of a wrapper of the same name

    @property
    def has_parameters(self) -> bool:
        """Under FSDP1, a module's weights are plain attributes while it runs."""
        own = (each for each in vars(self.module).values() if isinstance(each, torch.Tensor))
        has_listed = next(self.module.parameters(), None) is not None
        return has_listed or any(each.requires_grad for each in own)


def is_in_backward() -> bool:
    return bool(private.graph_task_id() != -1)


def checkpointing_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not sites.module_of(frame).startswith(CHECKPOINTING):
        frame = frame.f_back
    return frame


def _is_for_training(parameters: list[Any]) -> bool:
    """A frozen backbone or teacher runs without gradients, and so does reentrant checkpointing."""
    if torch.is_grad_enabled():
        return True
    trained = [parameter.requires_grad for parameter in parameters]
    return (bool(trained) and not any(trained)) or checkpointing_frame() is not None


class Calls:
    def __init__(self, module_names: Callable[[], dict[int, str]]) -> None:
        self.running: list[Call] = []
        self.is_evaluating = False
        self.has_begun = False  # the training, or at least the making of its optimizer
        self.is_loading = False
        self._spans: deque[list[float]] = deque(maxlen=_MOST_SPANS)  # of autograd's numbers
        self.micro_batch = 0
        self._thread = get_ident()
        self.outer_lines = 0  # of the user's, around the outermost call
        self._module_names = module_names
        self._names: dict[int, str] = {}
        self._made: dict[int, list[str]] = {}
        self._noted: dict[str, list[str]] = {}
        patching.before(torch.nn.Module, "__init__", self._on_new_module)
        patching.before(torch.nn.Module, "eval", self._on_eval)

    def _on_eval(self, _: Any) -> None:
        if not private.is_compiling():
            notes.landmark(what="mode", settings=[], stack=sites.user_stack())

    def _on_new_module(self, module: Any, *_: Any, **__: Any) -> None:
        if not private.is_compiling() and id(module) not in self._made:
            self._made[id(module)] = sites.user_stack()
            weakref.finalize(module, self._forget, id(module))

    def _forget(self, key: int) -> None:
        self._made.pop(key, None)
        self._names.pop(key, None)

    @property
    def is_training(self) -> bool:
        """Whether what runs now is part of a step."""
        return self.has_begun and not (self.is_evaluating or self.is_loading)

    def is_elsewhere(self, module: Any) -> bool:
        """For the threads of DataParallel, and those that prepare batches."""
        if get_ident() == self._thread or is_in_backward():
            return False
        if self.running or next(module.parameters(), None) is None:
            return True
        self._thread = get_ident()
        return False

    @property
    def module_name(self) -> str | None:
        names = (call.name for call in reversed(self.running))
        return next((name for name in names if name is not None), None)

    def begin_outermost(self, model: Any, parameters: list[Any]) -> None:
        self.is_evaluating = not _is_for_training(parameters)
        self.has_begun |= not (self.is_evaluating or self.is_loading)
        self.outer_lines = len(sites.user_stack())
        self._spans.append([private.next_sequence(), math.inf])
        if isinstance(model, torch.nn.Module) and id(modules.unwrapped(model)) not in self._names:
            self._names = self._module_names()

    def enter(self, module: Any) -> Call:
        name = self._names.get(id(module), self._names.get(id(modules.unwrapped(module))))
        is_wrapped = bool(self.running) and name is not None and self.running[-1].name == name
        self.running.append(Call(module, name, is_wrapped))
        if name is not None and not is_wrapped and self.is_training and inspection.is_traced():
            self._note(name, modules.unwrapped(module))
        return self.running[-1]

    def leave(self) -> None:
        self.running.pop()
        self.end_outermost()

    def end_outermost(self) -> None:
        if not self.running and self._spans and not is_in_backward():
            self.is_evaluating = False
            self._spans[-1][1] = private.next_sequence()

    def start_of_pass(self, first_node: int) -> int:
        """Hooks and compilers take numbers of autograd's before the first node of a pass does."""
        return int(min([first_node, *(start for start, end in self._spans if end > first_node)]))

    def _note(self, name: str, module: Any) -> None:
        settings = inspection.plain_settings(vars(module))
        if self._noted.get(name) == settings:
            return
        self._noted[name] = settings
        code = getattr(module.forward, "__code__", None)
        notes.module(
            step=inspection.step(),
            name=name,
            kind=type(module).__name__.removeprefix("FSDP"),
            is_library=code is None or not sites.is_user_file(code.co_filename),
            settings=settings,
            stack=self._made.get(id(module), []),
        )
