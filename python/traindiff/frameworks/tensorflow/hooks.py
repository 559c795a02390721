"""Connects the agent to TensorFlow. Traced graphs are left as they are."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from traindiff.core import patching, training
from traindiff.frameworks.tensorflow import forward, graphs, state, steps
from traindiff.frameworks.tensorflow.steps import Steps
from traindiff.passes import arrays, calls

_tf: Any = None


def _tensors_in(value: Any) -> list[Any]:
    found = [each for each in _tf.nest.flatten(value) if isinstance(each, _tf.Tensor)]
    return [each for each in found if each.dtype.is_numpy_compatible]


def _named_results(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, _tf.experimental.Optional):  # as from Keras's `fit`
        value = value.get_value() if value.has_value() else None
    if isinstance(value, _tf.Tensor):
        yield name, value
    elif isinstance(value, (dict, list, tuple)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _named_results(item, str(key))


def _loss_in(result: Any) -> Any:
    scalars = {n: t for n, t in _named_results(result) if t.shape == () and t.dtype.is_floating}
    likely = sorted(scalars, key=lambda name: (name != "loss", "loss" not in name))
    return scalars[likely[0]] if likely else None


def _on_gradient(trainer: Steps, target: Any, sources: Any) -> None:
    trained = [each for each in _tf.nest.flatten(sources) if state.is_variable(each)]
    if trained and graphs.is_tracing():
        graphs.tell_enclosing([], trained)
    elif trained:
        trainer.before_gradient(trained)
        for loss in _tensors_in(target):
            trainer.keep_loss(loss)


def _gradient(
    original: Any, tape: Any, target: Any, sources: Any, *args: Any, **kwargs: Any
) -> Any:
    steps.observe(_on_gradient, target, sources)
    return original(tape, target, sources, *args, **kwargs)


def _before_call(trainer: Steps, facts: graphs.Facts, inputs: Any) -> None:
    optimizers, trained = list(facts.optimizers.values()), list(facts.variables.values())
    if graphs.is_tracing():
        return graphs.tell_enclosing(optimizers, trained)
    trainer.on_batch("input", _tensors_in(inputs))
    if optimizers:
        trainer.before_update(optimizers, trained, is_whole=True)
    else:
        trainer.before_gradient(trained)


def _after_call(trainer: Steps, facts: graphs.Facts, result: Any) -> None:
    if graphs.is_tracing():
        return
    if facts.optimizers:
        return trainer.after_compiled_update(list(facts.optimizers.values()), _loss_in(result))
    trainer.keep_loss(_loss_in(result))
    trainer.end_last_step()


def _call(original: Any, function: Any, tensor_inputs: Any, *args: Any, **kwargs: Any) -> Any:
    facts = training.attempt(graphs.facts_of, function.graph)
    if facts is None:
        return forward.call_function(
            function, lambda *given: original(function, list(given), *args, **kwargs), tensor_inputs
        )
    steps.observe(_before_call, facts, tensor_inputs)
    result = original(function, tensor_inputs, *args, **kwargs)
    steps.observe(_after_call, facts, result)
    return result


def _on_batch(trainer: Steps, batch: Any) -> None:
    trainer.on_batch("loader", _tensors_in(batch))


def _next_batch(original: Any, iterator: Any) -> Any:
    batch = original(iterator)
    if not graphs.is_tracing():
        steps.observe(_on_batch, batch)
    return batch


def install(tf: Any) -> None:
    from tensorflow.python.data.ops.iterator_ops import OwnedIterator
    from tensorflow.python.eager.polymorphic_function.concrete_function import ConcreteFunction

    global _tf
    _tf = tf
    arrays.kinds[tf.Tensor] = arrays.kinds[tf.Variable] = forward.Tensors()
    calls.when_tracing_model.append(forward.on_model)
    # Every call of a traced function passes here, after its variables have been made.
    if not hasattr(ConcreteFunction, "_call_flat"):
        raise AttributeError("ConcreteFunction has no _call_flat")
    patching.around(ConcreteFunction, "_call_flat", _call)
    patching.around(tf.GradientTape, "gradient", _gradient)
    patching.around(OwnedIterator, "__next__", _next_batch)
