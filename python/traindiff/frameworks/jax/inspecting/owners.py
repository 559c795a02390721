"""Tells which of the training's parameters the leaves of a differentiated argument are."""

from __future__ import annotations

from traindiff.frameworks.jax import trees
from traindiff.frameworks.jax.inspecting.site import Site
from traindiff.frameworks.jax.trees import Leaf

parameters: list[Leaf] = []  # of the step that is being taken


def of(site: Site) -> list[Leaf]:
    """By their paths, or else by their shapes."""
    names = [leaf.name.removesuffix(".value") for leaf in parameters]
    by_path = [
        [leaf for leaf, name in zip(parameters, names) if f".{name}".endswith(f".{path}")]
        for path in site.paths
    ]
    if all(len(found) == 1 for found in by_path):
        return [found[0] for found in by_path]
    return trees.matching_run(parameters, site.shapes)
