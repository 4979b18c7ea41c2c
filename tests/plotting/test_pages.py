"""Reports, as a browser shows them."""

import html
import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import hopsolve as hs
from browser import build_chromium_command
from hopsolve.benchmarking.measurement import Measurement
from hopsolve.benchmarking.plan import create_plan
from hopsolve.plotting import pages
from support import EXAMPLE, TEN_CITIES

SCRIPT_INJECTION = "</title></svg><script>window.ran = 1</script>"
PROBE = """<script>
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const observed = {
    ran: "ran" in window,
    title: document.querySelector("h1").textContent,
    text: document.querySelector("main").textContent,
    chart_count: all("svg").filter((svg) => svg.getBoundingClientRect().height > 50).length,
    broken: all("img").filter((image) => !image.naturalWidth).length,
    overflows: document.documentElement.scrollWidth > innerWidth,
    hidden_tools: all(".toolbar[hidden]").length,
  };
  for (const svg of all(".zoomable svg")) {
    const width = svg.viewBox.baseVal.width;
    observed.zooms = ["2", "2", "0.5", "0"].map((factor) => {
      document.querySelector(`[data-zoom="${factor}"]`).click();
      return width / svg.viewBox.baseVal.width;
    });
  }
  for (const slider of all(".player input")) {
    slider.value = 2;
    slider.dispatchEvent(new Event("input"));
    const visibleFrames = all(".player img").filter((image) => image.offsetWidth);
    observed.frames = visibleFrames.map((image) => image.alt);
  }
  document.body.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(observed);
});
</script>"""


def inspect_in_browser(page):
    text = page.read_text()
    assert not re.search(r'(src|href)="(?!data:|#)', text), "the page loads an external resource"
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    page.write_text(text.replace("</body>", f"{PROBE}</body>"))
    command = build_chromium_command(page, "--dump-dom", "--window-size=500,900")
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    observed = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert not any(observed[key] for key in ("ran", "broken", "overflows", "hidden_tools"))
    return observed


def test_a_result_zooms_plays_and_keeps_names_as_text(tmp_path):
    labels = [SCRIPT_INJECTION, "<script>ran=1</script>", "東京", *"abcdefg"]
    problem = hs.TSP.from_latlon(TEN_CITIES, labels=labels, name=SCRIPT_INJECTION)
    result = hs.solve(problem, seed=1)
    result.report(tmp_path / "a.html")
    observed = inspect_in_browser(tmp_path / "a.html")
    assert observed["title"] == SCRIPT_INJECTION
    assert all(label in observed["text"] for label in labels)
    assert observed["chart_count"] == 3
    assert observed["zooms"] == [2, 4, 2, 1]
    assert [frame[:8] for frame in observed["frames"]] == ["Frame 3 "]


def test_a_sweep_shows_its_flags(tmp_path):
    sweep = hs.sweep(hs.TSP.from_points(TEN_CITIES), A=[1, 500], restarts=2, seed=1)
    sweep.report(tmp_path / "a.html")
    observed = inspect_in_browser(tmp_path / "a.html")
    assert sweep.reproduction_flags in observed["text"]
    assert observed["chart_count"] == 2


def test_a_benchmark_shows_runs_and_errors(tmp_path):
    run = Measurement(file="$a$.tsp", solver="edge", seed=1, best_known=100, seconds=1)
    runs = [
        replace(run, objective=100, gap=0, seconds_to_target=0.1),
        replace(run, solver="routing", objective=105, gap=0.05),
        replace(run, solver="cpsat", seconds=0),
        Measurement(file="b.tsp", solver="", seed=1, status="error", message=SCRIPT_INJECTION),
    ]
    page = pages.render_benchmark_page(runs, create_plan(EXAMPLE), [SCRIPT_INJECTION])
    pages.write_page(tmp_path / "a.html", page)
    observed = inspect_in_browser(tmp_path / "a.html")
    assert all(text in observed["text"] for text in ("$a$", "5.000%", "skipped", SCRIPT_INJECTION))
    assert observed["chart_count"] == 2


def test_page_of_100_000_cities_is_small_and_has_every_edge():
    size = 100_000
    problem = hs.TSP.from_points(np.column_stack(np.divmod(np.arange(size), 10)))
    result = hs.solve(hs.TSP.from_points(TEN_CITIES), network="hopfield-tank", restarts=1)
    page = pages.render_result_page(replace(result, problem=problem, solution=list(range(size))))
    assert len(page) < 4e6
    assert page.count("\nL ") >= size
    assert page.count("<tr>") < 1100
