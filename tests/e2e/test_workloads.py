import ast
import re

import parity_bugs
import pytest
from conftest import ROOT


def test_each_planted_bug_still_applies(tmp_path):
    bugs = parity_bugs.bugs()

    assert len({bug.name for bug in bugs}) == len(bugs) >= 12
    for bug in bugs:
        copy = bug.plant(tmp_path / bug.name).parent
        for name in {substitution.file for substitution in bug.substitutions}:
            sound = parity_bugs.jax_script(bug.workload).with_name(name).read_text()
            assert ast.dump(ast.parse((copy / name).read_text())) != ast.dump(ast.parse(sound))


@pytest.mark.parametrize(("name", "count"), parity_bugs.WORKLOADS.items())
@pytest.mark.slow
def test_full_size_parameter_count(work, name, count):
    process = work.execute(name, "--size", "full", "--count-parameters")

    assert process.stdout == f"{count} parameters\n", process.stderr


@pytest.mark.slow
def test_shampoo_state_is_named_after_parameter_and_axis(work):
    work.run("record", "--out", "run", "--steps", "1", "--", "wmt", "--optimizer", "shampoo")

    listing = work.run("hash", "run").stdout

    for suffix in ("statistics.part2.axis1", "preconditioner.part0.axis0", "accumulator"):
        assert f"encoder.layers.0.self_attn.qkv.weight.{suffix}" in listing
    assert not re.search(r"bias\.statistics", listing)


@pytest.mark.slow
def test_shampoo_follows_its_formulas(work):
    work.write(
        "check.py",
        """
        import jax
        import numpy as np
        from shampoo import shampoo

        def root(statistics):
            values, vectors = np.linalg.eigh(statistics + 1e-6 * np.eye(len(statistics)))
            return vectors * values**-0.25 @ vectors.T

        optimizer = shampoo(0.5)
        state = optimizer.init({"w": np.zeros((3, 3), np.float32)})
        update = jax.jit(optimizer.update)
        left = right = squares = diagonal = direction = 0
        gradients = np.random.default_rng(0).normal(size=(7, 3, 3)) + 3 * np.eye(3)
        for g, blend in zip(gradients, [0, 0, 0, 1 / 3, 2 / 3, 1, 1]):
            left, right, squares = left + g @ g.T, right + g.T @ g, squares + g**2
            diagonal = 0.9 * diagonal + 0.1 * g / np.sqrt(squares)
            direction = 0.9 * direction + 0.1 * root(left) @ g @ root(right)
            grafted = direction * np.linalg.norm(diagonal) / np.linalg.norm(direction)
            updates, state = update({"w": g}, state)
            expected = -0.5 * ((1 - blend) * diagonal + blend * grafted)
            np.testing.assert_allclose(updates["w"], expected, atol=1e-6)
        """,
    )

    process = work.execute("python", "check.py", env={"PYTHONPATH": str(ROOT / "workloads/jax")})

    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("words", ["--size large", "--steps -1", "--dropout 1", "--device abacus"])
def test_a_bad_option_is_named(work, words):
    process = work.execute("ogbg", *words.split())

    assert process.returncode == 2
    assert all(word in process.stderr for word in words.split())
