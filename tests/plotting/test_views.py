import logging
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image
from scipy.sparse import random_array, triu

import hopsolve as hs
from hopsolve.plotting.output_formats import VIEWS
from hopsolve.plotting.views import VIEW_FUNCTIONS
from support import TEN_CITIES, make_random_tsp

LABELS = ["$1 and $2", r"$\bad{", "<b>&amp;", "東京", "القاهرة", "_x"]


def solve_briefly(problem, **options):
    return hs.solve(problem, restarts=2, seed=1, threads=1, **options)


def read_svg_texts(svg):
    return ["".join(text.itertext()) for text in ElementTree.parse(svg).findall(".//{*}text")]


@pytest.mark.parametrize("open", [False, True])
def test_the_line_drawn_is_the_tour(open):
    problem = make_random_tsp(300, open=open)
    result = solve_briefly(problem)
    segments = result.plot(view="solution").axes[0].collections[0].get_segments()
    line = np.concatenate([segments[0][:1], *(segment[1:] for segment in segments)])
    assert line == pytest.approx(problem.points[result.solution + result.solution[: not open]])


def test_each_suffix_gives_its_format(tmp_path):
    result = solve_briefly(hs.TSP.from_points(TEN_CITIES))
    result.plot(tmp_path / "a.PNG")
    result.plot(tmp_path / "a.pdf", view="energy")
    assert Image.open(tmp_path / "a.PNG").format == "PNG"
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(hs.InputError, match=r"must end in \.png"):
        result.plot(tmp_path / "a.jpg")
    with pytest.raises(hs.InputError, match="view: 'map' is not one of"):
        result.plot(view="map")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.PNG", "a.pdf"]


def test_labels_are_literal_text_under_any_user_style(tmp_path):
    points = [(np.cos(turn), np.sin(turn)) for turn in range(6)]
    result = solve_briefly(hs.TSP.from_points(points, labels=LABELS, name="$a$\x00\udc80"))
    with matplotlib.rc_context({"text.usetex": True}):
        result.plot(tmp_path / "a.svg", view="solution")
        assert matplotlib.rcParams["text.usetex"]
    texts = read_svg_texts(tmp_path / "a.svg")
    assert set(LABELS) <= set(texts)
    assert any(text.startswith("$a$") for text in texts)


@pytest.mark.filterwarnings("error")
def test_missing_glyphs_log_one_warning(tmp_path, caplog):
    result = solve_briefly(
        hs.TSP.from_points([(0, 0), (1, 1)], labels=["\U0010fff0", "\U0010fff1"])
    )
    with caplog.at_level(logging.WARNING, "hopsolve"):
        result.plot(tmp_path / "a.png", view="solution")
    assert [message[:17] for message in caplog.messages] == ["No installed font"]


def test_convergence_shows_every_solver_against_the_best_and_the_bound():
    baseline = hs.BaselineResult(name="cpsat", objective=200, bound=220, seconds=2)
    skipped_baseline = hs.BaselineResult(name="dwave-sa", message="skipped")
    result = solve_briefly(hs.MaxCut({(0, 1): 1}))
    result = replace(
        result, trace=[(0.1, 100), (0.2, 190)], bound=300, baselines=[baseline, skipped_baseline]
    )
    lines = result.plot(view="convergence").axes[0].lines
    assert {line.get_label(): [*line.get_ydata()] for line in lines} == {
        "spin network: 190": [50, 5, 5],
        "OR-Tools cpsat: 200": [0, 0],
        "bound: 220": [-10, -10],
    }


def test_energy_bars_are_the_results_terms():
    result = solve_briefly(hs.TSP.from_points(TEN_CITIES), network=hs.HopfieldTank(A=1))
    bars = result.plot(view="energy").axes[-1].patches
    assert result.solution is None
    assert [bar.get_width() for bar in bars] == list(result.energy.values())


def test_cut_matrix_preserves_the_total_weight():
    weights = triu(random_array((500, 500), density=0.02, rng=0), 1)
    result = solve_briefly(hs.MaxCut(weights))
    axes = result.plot(view="solution").axes[0]
    sides = np.array(result.solution)
    assert axes.images[0].get_array().sum() == pytest.approx(2 * weights.sum())
    assert f"{(sides[weights.row] != sides[weights.col]).sum():,} of " in axes.get_title("left")


DEGENERATE_PROBLEMS = {
    "one city": (hs.TSP.from_points([(1, 1)]), "1 cities"),
    "coincident cities": (hs.TSP.from_latlon([(90, 0)] * 5), "Tour"),
    "equal distances": (hs.TSP.from_matrix(np.ones((6, 6))), "estimated"),
    "no tour": (hs.TSP.from_matrix(np.full((4, 4), np.inf)), "No tour"),
    "small cut": (hs.MaxCut({("$a$", "b"): 2, ("b", "c"): -1}), "$a$"),
    "no edges": (hs.MaxCut(np.zeros((70, 70))), "0 of 0 edges"),
    "no flows": (hs.QAP(np.zeros((2, 2)), np.zeros((3, 3)), labels="ab"), "a → "),
    "no variables": (hs.QUBO({}), "No variables"),
    "spins": (hs.Ising(-np.ones(200), {}), "200 of 200 variables"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", DEGENERATE_PROBLEMS)
def test_degenerate_problems_are_drawn(name, tmp_path):
    problem, expected = DEGENERATE_PROBLEMS[name]
    solve_briefly(problem).plot(tmp_path / "a.svg")
    assert any(expected in text for text in read_svg_texts(tmp_path / "a.svg"))


def test_every_view_has_a_drawing_function():
    assert tuple(VIEW_FUNCTIONS) == VIEWS


def test_settling_heading_describes_an_invalid_first_restart():
    network = hs.HopfieldTank(schedule="classic")
    result = hs.solve(hs.TSP.from_points(TEN_CITIES), network=network, restarts=60, seed=1)
    assert result.solution is not None
    assert hs.solve(result.problem, network=network, restarts=1, seed=1).solution is None
    assert result.plot(view="settling").get_suptitle() == (
        "10 cities; the first restart ends in an invalid state, not a permutation"
    )


@pytest.mark.parametrize("open", [False, True])
def test_settling_heading_has_the_length_of_the_first_restart(open):
    options = {"network": hs.HopfieldTank(steps=200), "seed": 1, "threads": 1}
    first = hs.solve(make_random_tsp(30, open=open), restarts=1, **options)
    best = hs.solve(make_random_tsp(30, open=open), restarts=20, **options)
    assert best.objective < first.objective
    assert best.plot(view="settling").get_suptitle().endswith(f"length {first.objective:.9g}")


def test_jupyter_gets_a_card_and_an_image():
    result = solve_briefly(hs.TSP.from_points(TEN_CITIES, name="<i>"))
    card = result._repr_html_()
    assert "&lt;i&gt;: 10 cities, length 2.69" in card
    assert "data:image/png" in card
    assert result.plot(view="convergence")._repr_png_().startswith(b"\x89PNG")
