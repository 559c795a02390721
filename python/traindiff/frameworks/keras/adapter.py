"""Connects the agent to Keras 3: its optimizers on TensorFlow, and `fit` on JAX and PyTorch."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from typing import Any

from traindiff.core import patching, settings, training
from traindiff.frameworks.keras import forward
from traindiff.frameworks.tensorflow import graphs, state, steps
from traindiff.frameworks.tensorflow.steps import Steps

_keras: Any = None
_thread = threading.local()


def _before_apply(trainer: Steps, optimizer: Any, trained: list[Any]) -> None:
    if graphs.is_tracing():
        graphs.tell_enclosing([optimizer], trained)
    else:
        trainer.before_update([optimizer], trained, is_whole=False)


def _after_apply(trainer: Steps, optimizer: Any, gradients: list[tuple[Any, Any]]) -> None:
    if not graphs.is_tracing():
        trainer.after_update([optimizer], gradients)


def _apply(original: Any, optimizer: Any, grads: Any, trainable_variables: Any = None) -> Any:
    if getattr(_thread, "is_applying", False):  # One optimizer can wrap another.
        return original(optimizer, grads, trainable_variables)
    if trainable_variables is not None:
        trainable_variables = list(trainable_variables)
    trained = trainable_variables or state.inner_optimizer(optimizer)._trainable_variables
    gradients = list(zip(grads, trained))
    steps.observe(_before_apply, optimizer, trained)
    _thread.is_applying = True
    try:
        result = original(optimizer, grads, trainable_variables)
    finally:
        _thread.is_applying = False
    steps.observe(_after_apply, optimizer, gradients)
    return result


def _optimizers_of(model: Any) -> list[Any]:
    """A model with a `train_step` of its own may keep several, as a GAN does."""
    found = {id(it): it for it in vars(model).values() if isinstance(it, _keras.Optimizer)}
    return list(found.values())


def _follow_jax_state(trainer: Steps, model: Any, values: Any) -> None:
    owners = (model.trainable_variables, model.non_trainable_variables, model.optimizer.variables)
    trainer.state.values_in_flight = {
        id(variable): value for group in zip(owners, values) for variable, value in zip(*group)
    }


def _before_batch(trainer: Steps, model: Any, jax_state: Any) -> None:
    if jax_state is not None:
        _follow_jax_state(trainer, model, jax_state)
    trainer.before_update(_optimizers_of(model), model.trainable_variables, is_whole=True)


def _after_batch(trainer: Steps, model: Any, batches: list[Any], logs: Any, jax_state: Any) -> None:
    if jax_state is not None:
        _follow_jax_state(trainer, model, jax_state)
    trainer.on_batch("loader", [x for x in _keras.tree.flatten(batches) if hasattr(x, "shape")])
    loss = logs.get("loss") if isinstance(logs, dict) else None
    trainer.after_compiled_update(_optimizers_of(model), loss)


def _keeping(iterator: Any, kept: list[Any]) -> Iterator[Any]:
    for batch in iterator:
        kept.append(batch)
        yield batch


def _watched(model: Any, train: Any) -> Any:
    """The backend's own adapter would see the same step, without its names or its optimizer."""

    def on_torch(batches: Any) -> Any:
        steps.observe(_before_batch, model, None)
        with training.muted():
            logs = train(batches)
        steps.observe(_after_batch, model, batches, logs, None)
        return logs

    def on_jax(values: Any, iterator: Any) -> Any:
        batches: list[Any] = []
        if model.steps_per_execution == 1:
            iterator = _keeping(iterator, batches)
        try:
            steps.observe(_before_batch, model, values)
            with training.muted():
                logs, values = train(values, iterator)
            steps.observe(_after_batch, model, batches, logs, values)
        finally:
            steps.current.state.values_in_flight = {}
        return logs, values

    return on_jax if _keras.backend.backend() == "jax" else on_torch


def _make_train_function(original: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    before = model.train_function
    result = original(model, *args, **kwargs)
    if model.train_function is not before and _optimizers_of(model):
        model.train_function = _watched(model, model.train_function)
    return result


def _owner_of(kind: type, method: str) -> type:
    return next(base for base in kind.__mro__ if method in vars(base))


def install(keras: Any) -> None:
    global _keras
    if not settings.RECORDING or int(keras.__version__.partition(".")[0]) < 3:
        return
    _keras = keras
    forward.install(keras)
    patching.before(keras.Layer, "__init__", state.remember_layer)
    for value in gc.get_objects() if settings.STARTED_LATE else ():
        if issubclass(type(value), keras.Layer):
            state.remember_layer(value)
    if keras.backend.backend() == "tensorflow":
        for kind in (keras.Optimizer, keras.optimizers.LossScaleOptimizer):
            patching.around(_owner_of(kind, "apply"), "apply", _apply)
    elif keras.backend.backend() in ("jax", "torch"):
        trainer = _owner_of(keras.Model, "make_train_function")
        patching.around(trainer, "make_train_function", _make_train_function)
