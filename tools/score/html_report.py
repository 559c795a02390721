"""The HTML report in Chromium, at 10 and at 2,000 tensors. PICTURES=DIR keeps screenshots."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

SCRIPT = Path(__file__).resolve().parents[2] / "tests" / "scripts" / "layered_training.py"
HOSTILE = "<img src=x onerror=alert(1)></script>"
LONGEST_LOAD = 5.0

# The centre of the leftmost pixel of the heat map that is red, as fractions of the canvas.
FIRST_RED = """() => {
  const canvas = document.querySelector(".pane canvas");
  const { data, width, height } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  for (let x = 0; x < width; ++x) for (let y = 0; y < height; ++y) {
    const [red, green, , alpha] = data.subarray(4 * (y * width + x));
    if (alpha === 255 && red > green + 60) return [(x + 2) / width, (y + 1) / height];
  }
}"""  # noqa: E501


def write_report(folder: Path, layers: int, prefix: str) -> Path:
    """Each layer is three tensors. The last but one goes wrong at step 4."""
    command = ["python", str(SCRIPT), str(layers), "20"]
    for name, fault in (("a", ""), ("b", f"{layers - 2} 4")):
        launcher = ["traindiff", "record", "--out", name, "--set", f"FAULT={fault}", "--"]
        environment = {**os.environ, "PREFIX": prefix}
        subprocess.run(launcher + command, cwd=folder, env=environment, capture_output=True)
    words = ["traindiff", "diff", "a", "b", "--html", "report.html"]
    subprocess.run(words, cwd=folder, capture_output=True)
    return folder / "report.html"


def faults_of(page: Any, report: Path, faulty: str) -> list[str]:
    trouble: list[str] = []
    requested: list[str] = []
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("dialog", lambda dialog: trouble.append("a name ran as a script"))
    page.on("request", lambda sent: requested.append(sent.url))
    start = time.perf_counter()
    page.goto(report.as_uri())
    seconds = time.perf_counter() - start
    print(f"  {report.stat().st_size:,} bytes, drawn in {seconds:.2f} s")
    checks = {
        "loads in time": seconds < LONGEST_LOAD,
        "needs no other file": requested == [report.as_uri()],
        "verdict": page.inner_text("#verdict") == "DIFFERENT",
        "cause on the first screen": page.locator(".cause").first.bounding_box()["y"] < 400,
        "fits its width": page.evaluate("document.documentElement.scrollWidth <= innerWidth"),
        "curves": page.locator("svg path").count() == 4,
        "environment": "FAULT" in page.inner_text("#table-changes"),
    }
    if pictures := os.environ.get("PICTURES"):
        page.screenshot(path=Path(pictures) / f"{report.parent.name}.png", full_page=True)

    canvas = page.locator(".pane canvas")
    (x, y), box = page.evaluate(FIRST_RED), canvas.bounding_box()
    canvas.hover(position={"x": x * box["width"], "y": y * box["height"]})
    checks["first red cell"] = page.inner_text("#tip") == f"gradient {faulty}\nstep 4: different"

    checks["names the faulty row"] = f"gradient {faulty}" in canvas.text_content().splitlines()
    totals = re.findall(r"([\d,]+) tensors", page.inner_text("body"))
    checks["one count of tensors"] = len(totals) > 1 and len(set(totals)) == 1
    overview = page.locator(".grids > canvas")
    if overview.is_visible():
        overview.click(position={"x": 600, "y": 18})
        checks["scrolls from the overview"] = ".0.weight" in canvas.text_content()

    table = page.locator("#table-differing")
    for is_descending in (True, False):
        table.get_by_role("button", name="max abs").click()
        values = table.locator("tbody tr").evaluate_all(
            "rows => rows.map(row => Number(row.querySelector('[data-value]').dataset.value))"
        )
        is_sorted = len(set(values)) > 1 and values == sorted(values, reverse=is_descending)
        checks[f"sorts, descending: {is_descending}"] = is_sorted

    page.fill("#map input", faulty)
    checks["filters the map"] = page.inner_text("#map .hint") == "matching rows: 3"
    if table.locator("input").count():
        table.locator("input").fill(faulty)
        checks["filters the table"] = table.locator("tbody tr:visible").count() == 2
    return trouble + [name for name, holds in checks.items() if not holds]


def main() -> bool:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        print("install Chromium first, as with: apt-get install chromium")
        return False
    results = []
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=program)
        for name, layers, prefix in (
            ("10-tensors", 3, "layers."),
            ("2002-tensors", 667, "layers."),
            ("markup-in-names", 3, HOSTILE),
        ):
            print(name, flush=True)
            folder = Path(scratch) / name
            folder.mkdir()
            page = browser.new_page(viewport={"width": 1200, "height": 900})
            report = write_report(folder, layers, prefix)
            faults = faults_of(page, report, f"{prefix}{layers - 2}.weight")
            print("  WRONG: " + "; ".join(faults) if faults else "  ok")
            results.append(not faults)
    return all(results)
