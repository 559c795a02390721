"""`explain` finds no cause in a script that has none."""

from __future__ import annotations

from fault_cases import show, sound_scripts


def main() -> bool:
    results = []
    for case, script in sound_scripts():
        report = case.report("explain", "--", "python", script)
        is_right = report["verdict"] == "identical" and not report["causes"]
        results.append(
            show(
                f"{case.name}/{script}",
                is_right,
                f"{report['verdict']} in {report['runs']} runs",
                report,
            )
        )
    print(f"{sum(results)} of {len(results)} right")
    return all(results)
