"""`check` on ordinary Hugging Face and Lightning scripts."""

from __future__ import annotations

from fault_cases import FOLDER, Case, show

# script, profile: verdict, steps, tensors in the final state
EXPECTED = {
    ("finetune_gpt2.py", "standard"): ("identical", 6, 76 * 4),
    ("lightning_classifier.py", "standard"): ("identical", 8, 4 * 4),
    ("lightning_classifier.py", "none"): ("different", 8, 4 * 4),
}


def main() -> bool:
    results = []
    for (script, profile), expected in EXPECTED.items():
        report = Case(FOLDER.parent / "libraries", {}).report(
            "check", "--profile", profile, "--", "python", script
        )
        found = (report["verdict"], report["steps"], report["tensors"])
        results.append(show(f"{script}, {profile}", found == expected, report["headline"], report))
    return all(results)
