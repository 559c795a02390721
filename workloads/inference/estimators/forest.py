"""Fits a forest. With an argument, that is its seed."""

import sys

from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier

seed = int(sys.argv[1]) if sys.argv[1:] else None
features, labels = load_wine(return_X_y=True)
model = RandomForestClassifier(20, random_state=seed).fit(features, labels)
