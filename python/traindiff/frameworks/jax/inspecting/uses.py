"""Follows parameters through JAX's primitives to their first use, which shows what each axis is."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

_RANDOM = {"random_bits", "threefry2x32", "rng_bit_generator"}


class _Tag(NamedTuple):
    """Marks a value that is computed from one parameter, and perhaps from other parameters."""

    leaf: int
    axes: tuple[tuple[int, ...], ...] | None  # the parameter's axes that each axis is made of
    flipped: frozenset[int] = frozenset()
    loop: int | None = None  # the number of uses before the scan that runs over its first axis


Tags = list[_Tag]


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(getattr(getattr(value, "aval", value), "shape", ()))


def _regrouped(tag: _Tag, before: Sequence[int], after: Sequence[int]) -> _Tag:
    """For a reshape that only merges axes, or adds and drops axes of one."""
    if tag.axes is None:
        return tag
    waiting = [(size, axes) for size, axes in zip(before, tag.axes) if size != 1]
    groups = []
    for wanted in after:
        size, group = 1, tuple[int, ...]()
        while size < wanted and waiting:
            part, axes = waiting.pop(0)
            size, group = size * part, group + axes
        if size != wanted:
            return tag._replace(axes=None)
        groups.append(group)
    return tag._replace(axes=tuple(groups))


def _passed_on(tag: _Tag, op: str, params: Any, before: Any, after: Any) -> _Tag:
    if tag.axes is None:
        return tag
    if op == "transpose":
        return tag._replace(axes=tuple(tag.axes[axis] for axis in params["permutation"]))
    if op == "rev":
        reversed_axes = {own for axis in params["dimensions"] for own in tag.axes[axis]}
        return tag._replace(flipped=tag.flipped ^ reversed_axes)
    if len(before) == len(after) and op != "reshape":
        return tag
    if math.prod(before) == math.prod(after):
        return _regrouped(tag, before, after)
    return tag._replace(axes=None)


def _roles(op: str, position: int, params: Any, ndim: int) -> tuple[str, str]:
    """The kind of use, and for each axis of the operand: input, output or spatial."""
    if op == "dot_general":
        contracted, batch = (pair[position] for pair in params["dimension_numbers"])
        roles = "".join("i" if axis in contracted else "o" for axis in range(ndim))
        return "dense", "" if batch else roles
    if op == "conv_general_dilated" and position == 1:
        numbers = params["dimension_numbers"]
        known = dict(zip(numbers.rhs_spec, "oi"))
        roles = "".join(known.get(axis, "s") for axis in range(ndim))
        return "conv" if numbers.out_spec[1] == 1 else "conv-channels-last", roles
    if op == "gather" and position == 0 and ndim == 2:
        return "embedding", "io"
    return op, ""


class Uses:
    """`on_random` is told of each op that draws random numbers."""

    def __init__(self, leaves: list[Any], on_random: Callable[[str], None]) -> None:
        self.found: dict[int, dict[str, Any]] = {}  # by leaf, in the order of use
        self._shapes = [_shape(leaf) for leaf in leaves]
        self._on_random = on_random
        self._values = list(leaves)  # kept, so that no other takes their ids
        self._tags = {
            id(leaf): [_Tag(index, tuple((axis,) for axis in range(len(shape))))]
            for index, (leaf, shape) in enumerate(zip(leaves, self._shapes))
        }

    def alias(self, old: Any, new: Any) -> None:
        if id(old) in self._tags:
            self._values.append(new)
            self._tags[id(new)] = self._tags[id(old)]

    def end(self) -> None:
        self._values, self._tags = [], {}

    def follow(self, primitive: Any, params: Any, args: Sequence[Any], result: Any) -> None:
        outputs = list(result) if primitive.multiple_results else [result]
        tags = [self._tags.get(id(arg), []) for arg in args]
        for output, passed in zip(
            outputs, self._apply(primitive.name, params, args, tags, outputs)
        ):
            if passed and id(output) not in self._tags:
                self._values.append(output)
                self._tags[id(output)] = passed

    def _apply(
        self, op: str, params: Any, inputs: Sequence[Any], tags: list[Tags], outputs: Sequence[Any]
    ) -> list[Tags]:
        if op in _RANDOM:
            self._on_random(op)
        for name in ("jaxpr", "call_jaxpr"):
            inner = getattr(params.get(name), "jaxpr", params.get(name))
            if inner is not None and len(inner.invars) == len(inputs):
                return self._walk(inner, inputs, tags, is_loop=op == "scan")
        if not any(tags):
            return []
        if all(own or not _shape(value) for value, own in zip(inputs, tags)):
            return [
                [
                    _passed_on(tag, op, params, _shape(value), _shape(output))
                    for value, own in zip(inputs, tags)
                    for tag in own
                ]
                for output in outputs
            ]
        for position, own in enumerate(tags):
            for tag in own:
                if tag.leaf not in self.found:
                    self._add(tag, *_roles(op, position, params, len(_shape(inputs[position]))))
        return []

    def _walk(
        self, jaxpr: Any, inputs: Sequence[Any], tags: list[Tags], is_loop: bool
    ) -> list[Tags]:
        known = {}
        for variable, value, own in zip(jaxpr.invars, inputs, tags):
            if is_loop and len(_shape(variable)) < len(_shape(value)):
                own = [t._replace(axes=t.axes and t.axes[1:], loop=len(self.found)) for t in own]
            known[id(variable)] = own
        for equation in jaxpr.eqns:
            given = [known.get(id(variable), []) for variable in equation.invars]
            passed = self._apply(
                equation.primitive.name, equation.params, equation.invars, given, equation.outvars
            )
            known.update(zip(map(id, equation.outvars), passed))
        return [] if is_loop else [known.get(id(variable), []) for variable in jaxpr.outvars]

    def _add(self, tag: _Tag, op: str, roles: str) -> None:
        role_of = {
            own: "f" if own in tag.flipped else role
            for group, role in zip(tag.axes or (), roles)
            for own in group
        }
        axes = "".join(
            role_of.get(axis, "1" if size == 1 else "?")
            for axis, size in enumerate(self._shapes[tag.leaf])
        )
        self.found[tag.leaf] = {"op": op, "axes": axes}
        if tag.loop is not None:
            self.found[tag.leaf].update(axes=axes[1:], loop=tag.loop)
