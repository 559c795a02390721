"""Equinox, on top of the adapter for JAX."""
