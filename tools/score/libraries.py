"""`check` on ordinary Hugging Face, Lightning and Hydra scripts. One that passes gets no remark."""

from __future__ import annotations

from fault_cases import FOLDER, Case, show

# script, profile: verdict, steps, launches
EXPECTED = {
    ("finetune_gpt2.py", "standard"): ("identical", 6, 2),
    ("trainer_checkpoints.py", "standard"): ("identical", 8, 3),
    ("lightning_classifier.py", "standard"): ("identical", 8, 2),
    ("lightning_loggers.py", "standard"): ("identical", 8, 2),
    ("hydra_regression.py", "standard"): ("identical", 5, 2),
    ("lightning_classifier.py", "none"): ("different", 8, 4),
}
# The others have to be told that they pass thanks to traindiff's seed.
SEEDED = {"finetune_gpt2.py"}


def main() -> bool:
    results = []
    for (script, profile), expected in EXPECTED.items():
        report = Case(FOLDER.parent / "libraries", {}).report(
            "check", "--profile", profile, "--", "python", script
        )
        found = (report["verdict"], report["steps"], report["launches"])
        remarks = report["warnings"] + report["notes"] + report["skipped"]
        if script in SEEDED:
            remarks += report["leaned_on"]
        is_right = found == expected and (found[0] != "identical" or not remarks)
        results.append(show(f"{script}, {profile}", is_right, report["headline"], report))
    return all(results)
