"""What counts as an estimator's fitted state."""

import numpy as np
from sklearn.base import BaseEstimator
from traindiff.frameworks.sklearn import fitted


def test_only_times_of_the_fit_itself_are_left_out():
    model = BaseEstimator()
    model.event_times_, model.duration_, model.refit_time_ = np.ones(3), 2.0, 0.1
    model.results_ = {"mean_fit_time": np.ones(2), "time": np.ones(2)}

    names = [name for name, _ in fitted.state_of(model)]

    assert names == ["event_times_", "duration_", "results_.time"]
