"""The Hopfield-Tank views, and drawing on the caller's axes."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import hopsolve as hs
from hopsolve.plotting.restarts import compute_bin_edges

NAMES = [f"city {letter}" for letter in "abcdefghij"]
TOUR = hs.TSP.from_points(np.random.default_rng(0).random((10, 2)), labels=NAMES)


@pytest.fixture(scope="module")
def result():
    return hs.solve(TOUR, network=hs.HopfieldTank(steps=30), restarts=30, seed=1)


def test_histogram_counts_each_valid_restart(result):
    [axes] = result.plot(view="restarts").axes
    assert sum(bar.get_height() for bar in axes.patches) == result.valid_restarts > 0


@pytest.mark.parametrize("objectives", [[0], [7, 7], [3, 4, 9, 100], [-5, 10**15]])
def test_bins_cover_every_objective(objectives):
    counts, _ = np.histogram(objectives, compute_bin_edges(objectives, is_integral=True))
    assert counts.sum() == len(objectives)


def test_matrix_rows_have_the_city_names(result):
    axes = result.plot(view="neurons").axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == NAMES
    assert (axes.images[0].get_array() == result.neurons.to_array()).all()


@pytest.mark.parametrize("view", [None, "convergence", "energy", "restarts", "neurons"])
def test_view_is_drawn_only_on_the_given_axes(result, view, tmp_path):
    figure = Figure((7, 3))
    left, right = figure.subplots(1, 2)
    assert result.plot(tmp_path / "a.svg", view=view, ax=right) is figure
    assert right.has_data()
    assert not left.has_data()
    assert figure.get_size_inches().tolist() == [7, 3]
    assert "<svg" in (tmp_path / "a.svg").read_text()


def test_sweep_is_drawn_on_the_given_axes():
    sweep = hs.sweep(TOUR, n_prime=[30, 40], gain=[0.5, 1], restarts=1, seed=1)
    figure = Figure()
    panels = figure.subplots(2)
    assert sweep.plot(ax=panels) is figure
    assert [(axes.get_xlabel(), axes.get_ylabel()) for axes in panels] == [("n_prime", "gain")] * 2


def test_inapplicable_views_are_rejected(result):
    with pytest.raises(hs.InputError, match="several axes"):
        result.plot(view="overview", ax=Figure().subplots())
    with pytest.raises(hs.InputError, match="ax: must be a matplotlib Axes"):
        result.plot(ax=Figure())
    with pytest.raises(hs.InputError, match="needs the network hopfield-tank"):
        hs.solve(TOUR, restarts=1).plot(view="neurons")
