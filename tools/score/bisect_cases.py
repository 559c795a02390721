"""`bisect` on every script that depends on its environment, alone and among 200 decoys."""

from __future__ import annotations

from fault_cases import Case, cases, show

MOST_LAUNCHES = 20
# They sort before, between and after the real variables.
DECOYS = [f"{'AEIMQUYZ'[number % 8]}_DECOY_{number}" for number in range(200)]


def finds_the_variables(case: Case, decoys: list[str]) -> bool:
    files = {
        f"{side}.env": "".join(
            f"{name}={value}\n"
            for name, value in {**case.facts[side], **dict.fromkeys(decoys, side)}.items()
        )
        for side in ("good", "bad")
    }
    report = case.report(
        "bisect", "--good", "good.env", "--bad", "bad.env", "--", "python", "train.py", files=files
    )
    proved = [cause for cause in report["causes"] if cause["status"] == "proved"]
    variables = sorted(name for cause in proved for name in cause["variables"])
    is_right = variables == sorted(case.facts["variables"]) and report["launches"] <= MOST_LAUNCHES
    is_right = is_right and case.facts.get("flag", "") in proved[0]["summary"]
    return show(
        f"{case.name}, {len(decoys)} decoys",
        is_right,
        f"{report['launches']} launches: {', '.join(variables)}",
        report,
    )


def main() -> bool:
    results = [
        finds_the_variables(case, decoys) for case in cases("env") for decoys in ([], DECOYS)
    ]
    print(f"{sum(results)} of {len(results)} right")
    return all(results)
