"""`compare` on two ways to run one model."""

import shlex

import pytest
from conftest import SCRIPTS
from support import QUICK_XLA, line_of

SERVED = SCRIPTS / "served_model.py"
ONNX = SCRIPTS / "onnx_model.py"
JAX = SCRIPTS / "jax_models.py"


def compare(work, script, a, b, *options):
    start = f"python {shlex.quote(str(script))}"
    return work.report("compare", *options, f"{start} {a}", f"{start} {b}", env=QUICK_XLA)


def proved(result):
    causes = [cause for cause in result["causes"] if cause["status"] == "proved"]
    return [(cause["part"]["names"][0], cause["line"]) for cause in causes]


@pytest.mark.slow
@pytest.mark.parametrize("words", ["cache", "batch", "threads", "bfloat16"])
def test_tokens_are_paired_however_the_calls_divide_them(work, words):
    result = compare(work, SERVED, "", words)
    assert result.status == 0 and result["launches"] <= 4, result
    assert result["tables"]["outputs"][0]["units"] == len(result["tables"]["tokens"]) == 18
    assert max(row["gap"] for row in result["tables"]["tokens"]) < (0.1 if "16" in words else 1e-5)


@pytest.mark.parametrize(
    ("words", "verdict", "headline"),
    [
        ("other_rows", "different", "get different inputs"),
        ("alone dropped_row", "inconclusive", "no verdict"),
        ("saves misordered", "different", "a result computed from their outputs"),
    ],
)
def test_outputs_that_agree_are_not_enough(work, words, verdict, headline):
    result = compare(work, ONNX, "saves" if "saves" in words else "", words)
    assert result["verdict"] == verdict and headline in result["headline"], result


@pytest.mark.slow
def test_an_argument_is_proved_in_a_model_that_shows_no_layers(work):
    result = compare(work, ONNX, "", "alone other_scale")
    assert [name for name, _ in proved(result)] == ["scale"], result
    assert compare(work, ONNX, "", "alone other_scale", "--atol", "10")["verdict"] == "close"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "parts"),
    [
        ("cache other_scale", [("blocks.0", "other_scale")]),
        ("batch other_eps", [("blocks.0.norm", "other_eps")]),
        ("bfloat16 other_scale", [("blocks.0", "other_scale")]),
    ],
)
def test_a_fault_is_proved_at_its_part(work, words, parts):
    result = compare(work, SERVED, "", words)
    assert proved(result) == [(name, line_of(SERVED, bug)) for name, bug in parts], result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        ("", "batch mean_of_padding", "different"),
        ("", "other_text", "different"),
        ("", "dropped_request", "inconclusive"),
        ("nan", "nan cache", "inconclusive"),
    ],
)
def test_what_is_not_close(work, a, b, verdict):
    result = compare(work, SERVED, a, b)
    assert result["verdict"] == verdict and not proved(result), result


@pytest.mark.slow
def test_a_port_to_flax(work):
    assert compare(work, JAX, "torch", "flax").status == 0
    result = compare(work, JAX, "torch", "flax tanh_gelu")
    assert [name for name, _ in proved(result)] == ["Dense_1"], result
    hidden = compare(work, JAX, "torch", "flax softmax")
    assert hidden.status == 2 and "returns something else" in hidden["error"], hidden


@pytest.mark.slow
def test_outputs_of_one_size_under_other_names_need_not_be_one_thing(work):
    script = work.write(
        "encode.py",
        """
        import sys, torch
        class Encoder(torch.nn.Linear):
            def forward(self, x):
                states = super().forward(x)
                pooled = {"first": states[:, 0].cos(), "mean": states.mean(1)}
                return {"states": states, sys.argv[1]: pooled[sys.argv[1]]}
        torch.manual_seed(0)
        Encoder(4, 32)(torch.randn(3, 5, 4))
        """,
    )
    result = compare(work, script, "first", "mean")
    assert result["verdict"] == "close" and "Encoder.first" in result["skipped"][0], result


@pytest.mark.slow
def test_saved_labels_count_though_they_are_texts(work):
    saving = """
names = ["cat", "dog", "owl"][:: -1 if "misnamed" in WORDS else 1]
with open("predictions.json", "w") as file:
    __import__("json").dump([names[row.argmax()] for row in np.concatenate(scores)], file)
"""
    script = work.write("label.py", ONNX.read_text() + saving)
    assert compare(work, script, "", "misnamed")["verdict"] == "different"


@pytest.mark.slow
def test_a_cache_is_followed_when_its_rows_are_reordered(work):
    searching = """
    tokens, caches = torch.tensor([[1, 2], [3, 4], [5, 6]]), ([], [])
    model(tokens, caches)
    for order in ([2, 0, 0], [1, 2, 0]):
        tokens = torch.cat([tokens[order], torch.tensor([[7], [8], [9]])], 1)
        caches = [[each[order] for each in cache] for cache in caches]
        model(tokens[:, -1:], caches) if "cache" in WORDS else model(tokens)
"""
    script = work.write("search.py", SERVED.read_text() + searching)
    result = compare(work, script, "", "cache")
    assert (result["verdict"], result["skipped"]) == ("close", []), result


@pytest.mark.slow
def test_printed_labels_count_and_printed_settings_do_not(work):
    printing = """
print("batches of", size)
print(*(np.concatenate(scores) * 100).astype(int).ravel() + ("shifted" in WORDS))
"""
    script = work.write("label.py", ONNX.read_text() + printing)
    assert compare(work, script, "", "alone").status == 0
    assert compare(work, script, "", "alone shifted")["verdict"] == "different"


@pytest.mark.slow
def test_a_batch_has_its_loss_judged(work):
    script = work.write(
        "score.py",
        """
        import sys, torch
        class Scorer(torch.nn.Linear):
            def forward(self, x):
                logits = super().forward(x)
                return {"logits": logits, "loss": logits.sum() / int(sys.argv[1])}
        torch.manual_seed(0)
        Scorer(4, 2)(torch.randn(3, 4))
        """,
    )
    assert compare(work, script, "6", "3")["first_divergence"]["name"] == "Scorer.loss"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tips", "words", "verdict"),
    [
        ("a b", "", "close"),
        ("a b a+a b", "", "close"),
        ("a b", "shifted", "different"),
        ("a a a a a+a", "shifted", "different"),
    ],
)
def test_words_that_vary_by_themselves_are_no_results(work, tips, words, verdict):
    """The tips come in turn, as chance could bring them: steady in one rerun, not in the next."""
    printing = f"""
tips = {tips!r}.split()
turn = int(os.environ["TRAINDIFF_RECORDING"][-3:]) - 2  # The first launch looks for a training.
print(*tips[turn % len(tips)].split("+"), sep="\\n")
print(*(np.concatenate(scores) * 100).astype(int).ravel() + ("shifted" in WORDS))
"""
    script = work.write("tips.py", ONNX.read_text() + printing)
    result = compare(work, script, "", f"alone {words}")
    assert result["verdict"] == verdict and "line 1 of" not in result["headline"], result


@pytest.mark.slow
def test_printed_labels_count_however_confident_the_model_is(work):
    printing = """
names = ["no", "yes"][:: -1 if "misnamed" in WORDS else 1]
print(*(names[int(score > 0)] for score in np.concatenate(scores).ravel()[1:]))
"""
    script = work.write("label.py", ONNX.read_text() + printing)
    assert compare(work, script, "", "alone").status == 0
    assert compare(work, script, "", "alone misnamed")["verdict"] == "different"


@pytest.mark.slow
@pytest.mark.parametrize(
    "printing",
    [
        "print(*(names[label] for label in labels))",
        "for row, label in enumerate(labels): print(row, names[label])",
        "for label in labels[1:]: print(['first', 'second'][label ^ is_swapped])",
    ],
)
def test_swapped_labels_count_whatever_their_names_and_numbers(work, printing):
    labelling = """
is_swapped = "swapped" in WORDS
names = ["walk", "run"][:: -1 if is_swapped else 1]
first = np.concatenate(scores)[:, 0]
labels = (first > np.median(first)).astype(int)
"""
    script = work.write("activity.py", ONNX.read_text() + labelling + printing)
    assert compare(work, script, "", "alone swapped")["verdict"] == "different"


@pytest.mark.slow
def test_lines_may_come_in_another_order(work):
    printing = """
for row, score in list(enumerate(np.concatenate(scores)))[:: -1 if "alone" in WORDS else 1]:
    print(row, "abc"[score.argmax()])
"""
    script = work.write("server.py", ONNX.read_text() + printing)
    assert compare(work, script, "", "alone").status == 0


@pytest.mark.slow
def test_a_script_may_refuse_scrambled_outputs(work):
    printing = """
assert abs(np.concatenate(scores)).max() < 1.5 * abs(np.tanh(rows) @ weight).max()
print("batches of", size)
"""
    script = work.write("careful.py", ONNX.read_text() + printing)
    result = compare(work, script, "", "alone")
    assert (result.status, result["launches"]) == (0, 6), result


@pytest.mark.slow
@pytest.mark.parametrize("offset", [5, 6])
def test_a_fault_is_found_behind_a_layer_that_barely_agrees(work, offset):
    script = work.write(
        "diluted.py",
        f"""
        import sys, torch
        class Scale(torch.nn.Module):
            def forward(self, x):
                return (x / 10 + 1) * float(sys.argv[1])  # fault
        class Shift(torch.nn.Module):
            def forward(self, x):
                return x + {offset}
        class Mean(torch.nn.Module):
            def forward(self, x):
                return (x - {offset}).mean(1, keepdim=True)
        torch.manual_seed(0)
        torch.nn.Sequential(torch.nn.LayerNorm(256), Scale(), Shift(), Mean())(torch.rand(4, 256))
        """,
    )
    result = compare(work, script, "1", "1.00002")
    assert proved(result) == [("1", line_of(script, "fault"))], result
