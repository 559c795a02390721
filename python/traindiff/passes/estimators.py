"""What the adapters of scikit-learn, XGBoost and LightGBM share."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from traindiff.core import patching, recorder, training
from traindiff.passes import arrays, calls
from traindiff.passes.model import Model

State = Iterator[tuple[str, Any]]

_MOST_TEXT_ROWS = 1000  # of an input, which is only evidence

# For objects that keep their fitted state in native code, by their class.
readers: dict[type, Callable[[Any], State]] = {}


def as_array(value: Any, most_text_rows: int | None = None) -> Any:
    """A table, a sparse matrix or a list of rows as NumPy's; anything else as it is."""
    import numpy as np

    if hasattr(value, "tocsr"):
        matrix = value.tocsr().sorted_indices()
        return {"values": matrix.data, "columns": matrix.indices, "starts": matrix.indptr}
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    elif isinstance(value, list) and value and isinstance(value[0], (str, int, float, np.generic)):
        value = np.array(value, object)
    is_text = isinstance(value, np.ndarray) and value.dtype.kind in "OSU" and value.ndim > 0
    return value[:most_text_rows] if is_text else value


class Prediction(Model):
    def __init__(self, name: str, kind: int = recorder.OUTPUT) -> None:
        super().__init__(name)
        self._kind = kind

    def inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> arrays.Named:
        most = None if calls.IS_STUDIED else _MOST_TEXT_ROWS
        given = tuple(as_array(each, most) for each in args)
        return super().inputs(given, {name: as_array(each, most) for name, each in kwargs.items()})

    def results(self, result: Any) -> list[tuple[str, int, Any]]:
        import numpy as np

        is_number = isinstance(result, (float, np.generic))
        found = super().results(np.asarray(result) if is_number else as_array(result))
        return [(name, self._kind, array) for name, _, array in found]


def _updates() -> int:
    return training.state.steps if training.state.trainers else 0


class Fit(Prediction):
    is_fit = True

    def __init__(self, name: str, state_of: Callable[[Any], State]) -> None:
        super().__init__(name, recorder.ACTIVATION)
        self._state_of = state_of
        self._updates = _updates()

    def counts(self) -> bool:
        """One that wraps a network has had its updates recorded, and keeps their times too."""
        return _updates() == self._updates

    def results(self, result: Any) -> list[tuple[str, int, Any]]:
        fitted = [
            (f"{self.name}.{name}", recorder.PARAMETER, it) for name, it in self._state_of(result)
        ]
        # As from fit_transform. An estimator that returns itself has nothing more.
        return fitted + (
            [] if hasattr(result, "predict") or hasattr(result, "fit") else super().results(result)
        )


def is_outermost() -> bool:
    """An estimator's own threads fit and call its parts."""
    return not isinstance(calls.in_main_thread, Prediction) and "numpy" in sys.modules


def native_state(value: Any) -> State | None:
    return next((read(value) for kind, read in readers.items() if isinstance(value, kind)), None)


def prediction_of_booster(booster: Any) -> Model | None:
    return Prediction(f"{type(booster).__name__}.predict") if is_outermost() else None


def watch_training(library: Any, trees: Callable[[Any], State]) -> None:
    """For a boosting library's functions `train`, which returns a booster, and `cv`."""

    def fitting(
        state_of: Callable[[Any], State], original: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        if calls.active.model is not None or not is_outermost():
            return original(*args, **kwargs)
        return calls.call(Fit("Booster", state_of), original, args, kwargs)

    patching.around(library, "train", functools.partial(fitting, trees))
    patching.around(library, "cv", functools.partial(fitting, _scores))


def _scores(history: Any) -> State:
    columns = ((name, as_array(each)) for name, each in history.items())
    return ((name, array) for name, column in columns for _, array in arrays.within(column))
