"""`compare` on set-ups of one training: the sound are close, and each bug is proved."""

import re
import shlex
import signal

import pytest
import support
from conftest import SCRIPTS
from support import QUICK_XLA, start, wait_until

SCRIPT = SCRIPTS / "compared_setups.py"
FLAX = SCRIPTS / "compared_flax.py"
BY_HAND = SCRIPTS / "compared_by_hand.py"
SUMS = SCRIPTS / "compared_sums.py"
TWO_RANKS = "torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}


def command(words):
    launcher = TWO_RANKS if re.search("ddp|fsdp", words) else "python"
    return f"{launcher} {shlex.quote(str(SCRIPT))} {words}"


def compare(work, a, b, *options):
    return work.report("compare", *options, command(a), command(b), env=LOOPBACK)


def line_of(bug, script=SCRIPT):
    return support.line_of(script, bug)


def proved(result):
    causes = [cause for cause in result["causes"] if cause["status"] == "proved"]
    return [(cause["part"]["stage"], cause["line"]) for cause in causes]


def test_another_seed_shuffle_and_layout_are_aligned(work):
    result = compare(
        work, "dropout shuffle", "dropout shuffle other_seed accumulate scaler", "--align"
    )
    assert (result["verdict"], result["steps"], result["launches"]) == ("close", 6, 4), result


@pytest.mark.slow
@pytest.mark.parametrize("words", ["other_seed", "shuffle"])
def test_other_inputs_are_told_after_two_launches(work, words):
    result = compare(work, "", words)
    assert (result.status, result["launches"]) == (1, 2), result
    assert "traindiff compare --align 'python " in result.text


@pytest.mark.slow
@pytest.mark.parametrize("words", ["ddp", "lightning", "fsdp1", "fsdp1 orig"])
def test_a_sound_set_up_is_close(work, words):
    result = compare(work, "dropout shuffle", f"dropout shuffle other_seed {words}", "--align")
    assert result["verdict"] == "close" and result["launches"] <= 8, result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bug", "words", "stage"),
    [
        ("halved", "accumulate", "forward"),
        ("detach", "", "backward"),
        ("scaled_clip", "scaler", "clipping"),
        ("hasty", "accumulate", "schedule"),
    ],
)
def test_a_bug_is_proved_at_its_line(work, bug, words, stage):
    result = compare(work, "", f"{words} {bug}")
    assert proved(result) == [(stage, line_of(bug))], result


@pytest.mark.slow
def test_gradients_that_are_never_cleared_are_proved_at_the_second_step(work):
    result = compare(work, "", "uncleared")
    assert [stage for stage, _ in proved(result)] == ["reduction"], result
    assert result["first_divergence"]["step"] == 2


@pytest.mark.slow
def test_it_goes_on_past_the_first_fault_and_marks_both(work):
    result = compare(work, "", "epsilon decay", "--html", "page.html")
    assert proved(result) == [("forward", line_of("epsilon")), ("optimizer", line_of("decay"))], (
        result
    )
    assert result["causes"][0]["part"]["settings"] == [{"name": "eps", "a": "1e-05", "b": "0.001"}]
    marked = re.findall(
        r'<li class="faulty"><code>(.*?)</code>', (work.folder / "page.html").read_text()
    )
    assert marked == ["norm", "update"]


@pytest.mark.slow
def test_a_transplant_of_the_update_hides_no_factor_on_the_gradients(work):
    result = compare(work, "", "tight decay", "--steps", "2")
    assert [stage for stage, _ in proved(result)] == ["clipping", "optimizer"], result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "stage"),
    [("", "forward"), ("dropout padding_counts", "loss")],
    ids=["lost dropout", "collating"],
)
def test_aligning_mends_no_bug(work, words, stage):
    result = compare(work, "dropout shuffle", f"shuffle other_seed {words}", "--align")
    assert [found for found, _ in proved(result)] == [stage], result


@pytest.mark.slow
def test_aligning_keeps_an_order_that_every_epoch_repeats(work):
    result = compare(work, "shuffle", "shuffle ddp one_order", "--align")
    assert (result.status, result["first_divergence"]["step"]) == (1, 4), result
    assert "set_epoch" in result["causes"][0]["fix"]


@pytest.mark.slow
def test_the_side_nearer_to_float64_is_named(work):
    result = compare(work, "bfloat16", "", "--steps", "2")
    assert result["verdict"] == "close" and "B is closer to a float64 run" in result.text, result


def compare_sums(work, a, b):
    return work.report("compare", *(f"python {shlex.quote(str(SUMS))} {each}" for each in (a, b)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("", "in_turn"),
        ("in_turn", ""),
        ("late", "late in_turn"),
        ("", "thrifty in_turn"),
        ("", "compiled in_turn"),
    ],
)
def test_a_sum_that_always_loses_its_small_terms_is_rounding(work, a, b):
    result = compare_sums(work, a, b)
    assert result["verdict"] == "close" and "at most about twice" in result.text, result


@pytest.mark.slow
@pytest.mark.parametrize(("when", "step"), [("", 1), ("late", 5)])
def test_the_same_bits_are_a_bug_where_the_code_leaves_the_terms_out(work, when, step):
    result = compare_sums(work, when, f"{when} left_out")
    assert (result["verdict"], result["first_divergence"]["step"]) == ("different", step), result


@pytest.mark.slow
def test_a_compilers_fault_as_small_as_such_rounding_is_still_found(work):
    result = compare_sums(work, "", "compiled skewed")
    assert [stage for stage, _ in proved(result)] == ["compiler"], result


@pytest.mark.slow
def test_such_rounding_is_no_second_cause_beside_a_bug(work):
    result = compare_sums(work, "", "in_turn hasty")
    assert [stage for stage, _ in proved(result)] == ["optimizer"], result


@pytest.mark.slow
def test_a_compilers_pass_is_found_and_reproduced(work):
    result = compare(work, "", "inductor bad_pass", "--steps", "1")
    cause = result["causes"][0]
    assert (cause["status"], cause["part"]["names"]) == (
        "proved",
        ["Inductor", "post_grad_custom_pre_pass"],
    ), result


@pytest.mark.slow
def test_the_script_for_a_compilers_fault_shows_it(work):
    case = SCRIPTS.parents[1] / "workloads" / "pairs" / "click_predictor"
    result = work.report("compare", "--out", "out", f"python {case}/a.py", f"python {case}/b.py")
    shown = work.execute("python", result["causes"][0]["part"]["script"])
    assert shown.returncode == 1 and "Tensor-likes are not close" in shown.stderr, shown.stderr


def test_a_budget_that_ends_before_the_noise_is_measured_gives_no_verdict(work):
    result = work.report("compare", "--budget", "0.2s", "parity_training", "sleep 30")
    assert (result.status, result["verdict"]) == (2, "inconclusive"), result
    assert "--budget ran out" in result["error"]


@pytest.mark.slow
def test_ctrl_c_gives_the_place_that_is_yet_to_be_proved(work):
    process = start(work, "compare", "--out", "out", command(""), command("halved"))
    wait_until(lambda: (work.folder / "out" / "run-005").exists())
    process.send_signal(signal.SIGINT)
    text = process.communicate()[0]
    assert process.returncode == 1 and "interrupted" in text, text
    assert re.search(rf"likely .*\n.*compared_setups.py:{line_of('halved')}", text), text


def compare_by_hand(work, words):
    script = shlex.quote(str(BY_HAND))
    return work.report("compare", f"python {script} optimizer", f"python {script} {words}")


@pytest.mark.slow
def test_an_update_by_hand_ends_its_step_before_the_next_forward_pass(work):
    result = compare_by_hand(work, "")
    assert (result.status, result["steps"]) == (0, 4), result
    result = compare_by_hand(work, "hasty")
    assert result["first_divergence"]["kind"] == "parameter", result
    assert proved(result) == [("optimizer", line_of("hasty", BY_HAND))], result


@pytest.mark.slow
def test_clipping_is_proved_before_an_update_by_hand(work):
    result = compare_by_hand(work, "tight")
    assert proved(result) == [("clipping", line_of("tight", BY_HAND))], result


def compare_flax(work, a, b, *options):
    commands = [f"python {shlex.quote(str(FLAX))} {words}" for words in (a, b)]
    return work.report("compare", *options, *commands, env=QUICK_XLA)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("a", "b"),
    [("", "pmap"), ("", "sharded remat"), ("", "scan"), ("pytorch", "nnx"), ("", "pytorch")],
)
def test_jax_is_aligned_in_any_layout_and_with_pytorch(work, a, b):
    result = compare_flax(work, f"dropout {a}", f"dropout other_seed {b}", "--align")
    assert result["verdict"] == "close" and "random draw" in result.text, result


@pytest.mark.slow
@pytest.mark.parametrize(
    ("a", "b", "stage"),
    [
        ("", "pmap summed", "reduction"),
        ("", "stopped", "backward"),
        ("pytorch", "nnx epsilon", "forward"),
    ],
)
def test_a_bug_in_flax_is_proved_at_its_line(work, a, b, stage):
    result = compare_flax(work, a, b, "--copy-init")
    assert proved(result) == [(stage, line_of(b.split()[-1], FLAX))], result


@pytest.mark.slow
def test_aligning_keeps_a_key_that_all_devices_share(work):
    result = compare_flax(work, "dropout", "dropout pmap one_key", "--align")
    assert [stage for stage, _ in proved(result)] == ["forward"], result


@pytest.mark.slow
def test_jax_is_run_in_float64_too(work):
    result = compare_flax(work, "", "bfloat16", "--steps", "2")
    assert result["verdict"] == "close" and "A is closer to a float64 run" in result.text, result
