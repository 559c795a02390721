"""Fits LightGBM on a random split. With an argument, that is the split's seed."""

import sys

import lightgbm
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split

seed = int(sys.argv[1]) if sys.argv[1:] else None
features, targets = load_diabetes(return_X_y=True)
seen, unseen, wanted, _ = train_test_split(features, targets, random_state=seed)
booster = lightgbm.train({"verbose": -1, "seed": 0}, lightgbm.Dataset(seen, wanted), 10)
booster.predict(unseen)
