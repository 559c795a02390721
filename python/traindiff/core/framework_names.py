"""The names of the frameworks.

Generated from env/frameworks.yaml by `tools/dev format`.
"""

MODULES = [
    "torch",
    "jax",
    "equinox",
    "tensorflow",
    "keras",
    "numpy",
    "flax",
    "sklearn.base",
    "xgboost",
    "lightgbm",
    "onnxruntime",
]
ADAPTERS = {
    "torch": "pytorch",
    "jax": "jax",
    "equinox": "equinox",
    "tensorflow": "tensorflow",
    "keras": "keras",
    "flax": "flax",
    "sklearn.base": "sklearn",
    "xgboost": "xgboost",
    "lightgbm": "lightgbm",
    "onnxruntime": "onnxruntime",
}
PACKAGES = [
    "torch",
    "jax",
    "jaxlib",
    "optax",
    "equinox",
    "tensorflow",
    "keras",
    "numpy",
    "flax",
    "sklearn",
    "xgboost",
    "lightgbm",
    "onnxruntime",
]
SEEDING = {
    "torch": ["manual_seed"],
    "jax.random": ["key", "PRNGKey"],
    "numpy.random": ["seed", "default_rng"],
    "random": ["seed"],
}
