"""Keeps the agent out of compiled code, and compiles it as an experiment asks."""

from __future__ import annotations

import functools
import importlib
import re
from binascii import crc32
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch

from traindiff.core import imports, notes, patching, requests, sites
from traindiff.core.request_types import Compiler, Float64
from traindiff.frameworks.pytorch import private
from traindiff.frameworks.pytorch.inspecting import float64, graph_script

# It is given the compiled module or function and its arguments, and lasts as long as the call.
Suspension = Callable[[Any, Any], AbstractContextManager[None]]

_REQUEST = requests.last(Compiler)
_IS_OFF = _REQUEST is not None and _REQUEST.backend == "none"
_FRAME = re.compile(r'File "(.+)", line (\d+)')
_ops_so_far = 0
_asked: tuple[str, list[str]] | None = None  # the backend and the lines of a call of compile
_after_call: list[Callable[[], None]] = []  # Nothing can be compiled within compiled code.


def _stack_of(node: Any) -> list[str]:
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    return [sites.line_text(f, int(n)) for f, n in reversed(frames) if sites.is_user_file(f)]


class _CompiledPart(torch.nn.Module):  # type: ignore[misc]
    """Compiled for each form of its inputs, once they are known."""

    def __init__(self, graph: Any, backend: Any) -> None:
        super().__init__()
        self._compile = functools.partial(_compile_copy, graph, backend)
        self._compiled: dict[str, Any] = {}

    def forward(self, *inputs: Any) -> Any:
        form = repr(
            [(x.shape, x.stride(), x.requires_grad) if torch.is_tensor(x) else x for x in inputs]
        )
        if form not in self._compiled:
            self._compiled[form] = self._compile(list(inputs))
        return self._compiled[form](*inputs)


def _compile_copy(graph: Any, backend: Any, inputs: list[Any]) -> Any:
    copied = torch.fx.Graph()
    copied.output(copied.graph_copy(graph.graph, {}))
    for node in copied.nodes:
        node.meta.pop("example_value", None)  # of Dynamo's fake mode, which has ended
    return backend(torch.fx.GraphModule(graph, copied), inputs)


def _cut_and_compile(backend: Any, name: str, eager: range, graph: Any, inputs: Any) -> Any:
    """Cuts out the `eager` ops, and compiles what comes before and after them."""
    global _ops_so_far
    nodes = graph_script.ops_of(graph)
    numbers = {node: _ops_so_far + index for index, node in enumerate(nodes)}
    _ops_so_far += len(nodes)
    for node, number in numbers.items():
        notes.graph_op(number=number, name=graph_script.name_of(node), stack=_stack_of(node))
    chosen = [index for index, node in enumerate(nodes) if numbers[node] in eager]
    if not chosen:
        return backend(graph, inputs)
    parts = graph_script.split(graph, chosen[0], chosen[-1] + 1)
    for part in set(dict(parts.named_children())) & {"submod_0", "submod_2"}:
        setattr(parts, part, _CompiledPart(getattr(parts, part), backend))
    wants_script = [len(eager) == 1 and graph_script.is_wanted()]

    def run(*given: Any) -> Any:
        if wants_script and wants_script.pop():
            copies = graph_script.copies(given)
            _after_call.append(
                functools.partial(graph_script.write, graph, chosen[0], name, copies)
            )
        return parts(*given)

    return run


def _skip_passes(numbers: tuple[int, ...], module: Any) -> None:
    """PyTorch asks its own bisector before each pass, decomposition and lowering."""

    def is_skipped(_: str, system: str, describe: Callable[[], str] | None = None) -> bool:
        if describe is None:
            return False
        name = re.sub(r"_\d+$", "", describe())
        number = crc32(f"{system} {name}".encode())
        notes.compiler_pass(number=number, system=system, name=name)
        return number in numbers

    patching.replace(module, "CompilerBisector.disable_subsystem", staticmethod(is_skipped))


def _compile_in_float64(backend: Any, graph: Any, inputs: Any) -> Any:
    """The compiler stays on, so that its faults are not taken for rounding."""
    is_pass = torch.is_grad_enabled()  # and no update, which must change the very weights
    return (
        _compile_copy(float64.widened_graph(graph), backend, inputs)
        if is_pass
        else backend(graph, inputs)
    )


def _backend_named(name: Any, options: dict[str, Any]) -> Any:
    if name != "inductor":
        return torch._dynamo.lookup_backend(name)
    return torch._TorchCompileInductorWrapper(*map(options.get, ("mode", "options", "dynamic")))


def _as_asked(options: dict[str, Any]) -> dict[str, Any]:
    for name in ("torch._dynamo", "torch._inductor.config", "torch._functorch.config"):
        importlib.import_module(name)
    torch._inductor.config.fallback_random = True  # Its own generator gives other masks by design.
    if _IS_OFF:
        torch.compiler.set_stance("force_eager")
        return options
    own = options.get("backend") or "inductor"
    outer = {key: each for key, each in options.items() if key not in ("mode", "options")}
    if requests.has(Float64):
        widening = functools.partial(_compile_in_float64, _backend_named(own, options))
        return outer | {"backend": widening}
    if _REQUEST is None:
        return options
    torch._inductor.config.fx_graph_cache = False  # A cached graph would skip every pass.
    torch._functorch.config.enable_autograd_cache = False
    name = own if _REQUEST.backend == "own" else _REQUEST.backend
    inner = _backend_named(name, options)
    eager = range(*_REQUEST.eager_ops) if _REQUEST.eager_ops else range(0)

    def backend(graph: Any, inputs: Any) -> Any:
        return _cut_and_compile(inner, name, eager, graph, inputs)

    return outer | {"backend": backend}


def _compiling(original: Any, /, model: Any = None, **options: Any) -> Any:
    global _asked
    if model is None:
        return lambda function: torch.compile(function, **options)
    caller = sites.module_of(sites.caller())
    is_scripts = not caller.startswith("torch.") or caller == "torch.nn.modules.module"
    if private.is_compiling() or options.get("disable") or graph_script.is_trying or not is_scripts:
        return original(model, **options)
    backend = options.get("backend") or "inductor"
    _asked = (backend if isinstance(backend, str) else "custom", sites.user_stack())
    try:
        return original(model, **_as_asked(options))
    finally:
        _asked = None


def _applying(suspend: Suspension, original: Any, context: Any, function: Any) -> Any:
    """Dynamo's context is applied to whatever is to be compiled: by Lightning, again and later."""
    asked = vars(context).setdefault("_traindiff_asked", _asked)
    inner = original(context, function)
    if asked is None or _IS_OFF or isinstance(inner, (type, torch.nn.Module)):
        return inner

    @functools.wraps(inner)
    def call(*args: Any, **kwargs: Any) -> Any:
        if private.is_compiling():
            return inner(*args, **kwargs)
        notes.compiled(asked[0])
        notes.landmark(what="compile", settings=[], stack=asked[1])
        with suspend(getattr(function, "__self__", function), (args, kwargs)):
            result = inner(*args, **kwargs)
            while _after_call:
                _after_call.pop()()
            return result

    return call


def install(suspend: Suspension) -> None:
    def adapt(dynamo: Any) -> None:
        applying = functools.partial(_applying, suspend)
        patching.around(dynamo, "eval_frame.OptimizeContext.__call__", applying)

    patching.around(torch, "compile", _compiling)
    imports.when_imported("torch._dynamo", adapt)
    if _REQUEST is not None:
        skip = functools.partial(_skip_passes, _REQUEST.passes_off)
        imports.when_imported("torch._inductor.compiler_bisector", skip)
