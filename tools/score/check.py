"""`check` on every script with a known fault, and on its mended copy."""

from __future__ import annotations

from fault_cases import Case, cases, show, sound_scripts

_MOST_WRONG_GUESSES = 2
AS_IT_IS = ("check", "--profile", "none", "--runs", "12", "--", "python")
# The default profile mends the first three, and turns the fourth into NaN.
IDENTICAL_BY_DEFAULT = {
    "reward_head": True,
    "topic_clf": True,
    "citation_gnn": True,
    "seq_attention": False,
}


def finds_the_step(case: Case) -> tuple[bool, bool]:
    """With whether the first guess is right."""
    report = case.report(*AS_IT_IS, "train.py")
    step = (report["first_divergence"] or {}).get("step")
    is_right = report["verdict"] == "different" and step in (case.facts["first_step"] or [step])
    guess = report["causes"][0]["id"] if report["causes"] else None
    guessed = guess in [cause["id"] for cause in case.facts["causes"]]
    text = f"{report['verdict']} at step {step}; first guess {guess}"
    text += "" if guessed else " (not the cause)"
    return show(case.name, is_right, text, report), guessed


def main() -> bool:
    found = [finds_the_step(case) for case in cases("rerun")]
    results, guessed = [is_right for is_right, _ in found], sum(right for _, right in found)
    for case in cases("rerun"):
        if case.name in IDENTICAL_BY_DEFAULT:
            report = case.report("check", "--", "python", "train.py")
            is_right = (report["verdict"] == "identical") == IDENTICAL_BY_DEFAULT[case.name]
            results.append(
                show(f"{case.name}, default profile", is_right, report["verdict"], report)
            )
    for case, script in sound_scripts():
        report = case.report(*AS_IT_IS, script)
        results.append(
            show(
                f"{case.name}/{script}", report["verdict"] == "identical", report["verdict"], report
            )
        )
    print(f"{sum(results)} of {len(results)} right; first guesses {guessed} of {len(found)}")
    return all(results) and len(found) - guessed <= _MOST_WRONG_GUESSES
