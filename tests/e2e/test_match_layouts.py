import json
import sys

import numpy as np
import pytest
from conftest import BIN

random = np.random.RandomState()


@pytest.fixture(autouse=True)
def the_same_draws_in_any_order_of_tests():
    random.seed(0)


def normal(*shape):
    return random.normal(size=shape).astype(np.float32)


@pytest.fixture
def models():
    """One model as PyTorch and as Flax would save it."""
    a = {
        "conv.weight": normal(6, 3, 3, 3),
        "conv.bias": np.zeros(6, np.float32),
        "up.weight": normal(6, 5, 2, 2),
        "norm.weight": np.ones(8, np.float32),
        "norm.num_batches_tracked": np.array(7),
        "attention.in_proj_weight": normal(24, 8),
        "attention.in_proj_bias": np.zeros(24, np.float32),
        "attention.out.weight": normal(8, 8),
        "fc.weight": normal(4, 5 * 6),
        "embed.weight": normal(11, 8),
    }
    a["head.weight"] = a["embed.weight"]
    b = {
        "Conv_0.kernel": a["conv.weight"].transpose(2, 3, 1, 0),
        "Conv_0.bias": a["conv.bias"],
        "ConvTranspose_0.kernel": a["up.weight"].transpose(2, 3, 0, 1)[::-1, ::-1],
        "LayerNorm_0.scale": a["norm.weight"],
        "Attention_0.out.kernel": a["attention.out.weight"].T.reshape(2, 4, 8),
        "Dense_0.kernel": a["fc.weight"].reshape(4, 5, 6).transpose(2, 1, 0).reshape(30, 4),
        "Embed_0.embedding": a["embed.weight"],
    }
    for name, part in zip(("query", "key", "value"), np.split(a["attention.in_proj_weight"], 3)):
        b[f"Attention_0.{name}.kernel"] = part.T.reshape(8, 2, 4)
        b[f"Attention_0.{name}.bias"] = np.zeros((2, 4), np.float32)
    return a, {name: value.copy() for name, value in b.items()}


def diff(work, a, b, *options):
    np.savez(work.folder / "a.npz", **a)
    np.savez(work.folder / "b.npz", **b)
    return work.report("diff", "--match-layouts", *options, "a.npz", "b.npz")


def test_every_usual_layout_is_inferred_in_both_directions(work, models):
    result = diff(work, *models)
    assert (result.status, result["verdict"]) == (0, "identical"), result
    pairs = {row["a"]: (row["b"], row["layout"]) for row in result["tables"]["map"]}
    assert pairs["attention.in_proj_weight[8:16]"][0] == "Attention_0.key.kernel"
    assert pairs["attention.in_proj_bias[16:24]"][0] == "Attention_0.value.bias"
    assert pairs["up.weight"] == ("ConvTranspose_0.kernel", "flip 0 1 | transpose 2 3 0 1")
    assert "num_batches_tracked" in result["skipped"][0]
    assert diff(work, *reversed(models))["verdict"] == "identical"


def test_one_changed_bit_is_found_in_any_tensor(work, models):
    a, b = models
    for name, value in b.items():
        changed = value.copy()
        changed.view(np.uint32).flat[-1] ^= 1
        result = diff(work, a, {**b, name: changed})
        assert result["verdict"] == "different", (name, result)
        assert {row["mismatched"] for row in result["differing"]} == {1}, (name, result)


def test_a_tolerance_applies_after_matching(work, models):
    a, b = models
    b = {name: value * np.float32(1 + 1e-6) for name, value in b.items()}
    assert diff(work, a, b, "--rtol", "1e-5")["verdict"] == "close"


def test_a_missing_tensor_or_part_is_a_difference(work, models):
    a, b = models
    for name in ("Dense_0.kernel", "Attention_0.key.kernel"):
        result = diff(work, a, {key: value for key, value in b.items() if key != name})
        assert result["verdict"] == "different", result


def test_layers_that_changed_places_under_their_own_names_differ(work):
    x, y = normal(8, 8), normal(8, 8)
    assert diff(work, {"x": x, "y": y}, {"x": y, "y": x})["verdict"] == "different"


def test_near_twins_are_not_guessed_but_can_be_mapped(work):
    shared = normal(16, 8)
    a, b = ({name: shared + normal(16, 8) / 1e4 for name in names} for names in ("pq", "xy"))
    refused = diff(work, a, b, "--atol", "0.01")
    assert refused["verdict"] == "inconclusive" and "--map" in refused["error"], refused
    work.write("my.map", "p = x\nq = y")
    assert diff(work, a, b, "--atol", "0.01", "--map", "my.map")["verdict"] == "close"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# sums\r\n one + two = 'both biases' # added\r\n\r\nextra = -\r\nw -> k|transpose",
        '---\none+two: "both biases"\nextra:\xa0-\n'
        "w[:, :3]: k[0:3] | permute(1, 0)\nw[:,3:]: k[3:]",
    ],
)
def test_maps_are_read_as_people_type_them(work, text):
    a = {"one": normal(9), "two": normal(9), "extra": normal(3), "w": normal(4, 6)}
    b = {"both biases": a["one"] + a["two"], "k": a["w"].T}
    (work.folder / "my.map").write_text(text, newline="")
    result = diff(work, a, b, "--map", "my.map")
    assert (result["verdict"], result["skipped"]) == (
        "identical",
        ["left out by the --map file: extra"],
    )


def test_an_endless_map_is_refused(work):
    result = diff(work, {"p": np.zeros(3)}, {"x": np.zeros(3)}, "--map", "/dev/zero")
    assert result.status == 2 and "limit of 64 MiB for a map" in result["error"], result


def test_a_json_object_is_a_map(work):
    a = {"p": np.zeros(3), "q": np.ones(3)}
    work.write("my.json", json.dumps({"p": "y", "q": "x"}))
    assert diff(work, a, {"x": a["p"], "y": a["q"]}, "--map", "my.json")["verdict"] == "different"


def test_models_are_compared_in_memory(work):
    work.write(
        "script.py",
        """
        import dataclasses, numpy as np, torch, traindiff
        model = torch.nn.Linear(5, 7)
        kernel, bias = (each.detach().numpy().T for each in model.parameters())
        same = traindiff.compare_models(model, {"params": {"kernel": kernel, "bias": bias}})
        State = dataclasses.make_dataclass("State", ["params"])
        near = {"state": State({"kernel": kernel * np.float32(1.001), "bias": bias})}
        results = [traindiff.compare_models(model, near, rtol=rtol) for rtol in (1e-2, 1e-5)]
        traindiff.log("does nothing without the launcher", 1.0)
        print(same.verdict, *map(bool, results), results[1].report["differing"][0]["name"])
        """,
    )
    agent = BIN.parent / "lib" / "traindiff" / "agent"
    start = f"import sys; sys.path.append({str(agent)!r}); import script"
    process = work.execute(sys.executable, "-c", start)
    assert process.stdout.split() == ["identical", "True", "False", "weight"], process.stderr
