"""The names of the frameworks.

Generated from env/frameworks.yaml by `tools/dev format`.
"""

MODULES = ["torch", "jax", "equinox", "tensorflow", "keras", "numpy"]
ADAPTERS = {
    "torch": "pytorch",
    "jax": "jax",
    "equinox": "equinox",
    "tensorflow": "tensorflow",
    "keras": "keras",
}
PACKAGES = ["torch", "jax", "jaxlib", "flax", "optax", "equinox", "tensorflow", "keras", "numpy"]
SEEDING = {
    "torch": ["manual_seed"],
    "jax.random": ["key", "PRNGKey"],
    "numpy.random": ["seed", "default_rng"],
    "random": ["seed"],
}
