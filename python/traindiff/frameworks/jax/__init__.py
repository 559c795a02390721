"""JAX, with Flax and Optax."""
