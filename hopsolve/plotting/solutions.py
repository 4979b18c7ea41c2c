"""Draw a solution: a tour, a cut, an assignment, or the values of variables."""

import math
from functools import singledispatch
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, Normalize, PowerNorm
from numpy.typing import NDArray

from hopsolve.core.result import Result
from hopsolve.plotting import maps
from hopsolve.plotting.coordinates import (
    Embedding,
    Points,
    compute_circle_points,
    embed_cities,
    embed_distances,
)
from hopsolve.plotting.figure import (
    BLUE,
    BLUE_COLOURMAP,
    GREEN,
    GREY,
    ORANGE,
    SKIPPED_COLOUR,
    TEXT_COLOUR,
    draw_placeholder,
)
from hopsolve.plotting.strokes import draw_strokes
from hopsolve.plotting.text import escape_text
from hopsolve.problems.base import Problem
from hopsolve.problems.binary import BinaryProblem, MaxCut
from hopsolve.problems.qap import QAP
from hopsolve.problems.strokes import Strokes
from hopsolve.problems.tsp import TSP

Solution = NDArray[np.int64]
MAX_CUT_GRAPH_NODES = 60  # a larger cut is drawn as a matrix
MAX_CUT_BINS = 200
MAX_FLOWS = 400
MAX_LABELLED_VARIABLES = 100
ESTIMATED_NOTE = "\ncoordinates are estimated from the distances"


def draw_solution(axes: Axes, result: Result) -> None:
    if not result.problem.size:
        return draw_placeholder(axes, "No variables")
    solution = None if result.solution is None else np.array(result.solution, np.int64)
    draw_problem_solution(result.problem, solution, axes)


@singledispatch
def draw_problem_solution(problem: Problem, solution: Solution | None, axes: Axes) -> None:
    """Draw `solution`, or what can be shown of `problem` without one."""
    raise NotImplementedError(
        f"draw_problem_solution is not registered for {type(problem).__name__}"
    )


@draw_problem_solution.register
def draw_tour(problem: TSP, tour: Solution | None, axes: Axes) -> None:
    embedding = embed_cities(problem)
    points = embedding.points
    has_labels = maps.should_draw_labels(problem.labels)
    label_directions = np.zeros_like(points)
    maps.configure_axes(axes, embedding, 0.08 if has_labels else 0.02)
    if tour is None:
        maps.draw_markers(axes, points)
    elif problem.size <= maps.MAX_VECTOR_MARKERS:
        maps.draw_markers(axes, points[np.sort(tour)], count=problem.size)
    title = "No tour"
    if tour is not None:
        title = "Tour, from the ring through blue and green to orange"
        if len(skipped := problem.find_skipped_cities(tour)):
            maps.draw_markers(
                axes, points[skipped], SKIPPED_COLOUR, count=problem.size, gid="skipped"
            )
            title += f"; {len(skipped):,} skipped in grey"
        maps.draw_path(axes, embedding, tour if problem.open else np.append(tour, tour[0]))
        axes.plot(*points[tour[0]], "o", ms=9, mfc="none", mec=TEXT_COLOUR, mew=1.2)
        if has_labels:  # point each label away from the two edges at its city
            edges = np.array([points[tour] - points[np.roll(tour, shift)] for shift in (1, -1)])
            norms = np.linalg.norm(edges, axis=2, keepdims=True).clip(1e-300)
            label_directions[tour] = (edges / norms).sum(axis=0)
    if has_labels:
        maps.draw_labels(axes, points, problem.labels, label_directions)
    axes.set_title(title + ESTIMATED_NOTE if embedding.is_estimated else title)


draw_problem_solution.register(Strokes, draw_strokes)


def draw_weighted_edges(
    axes: Axes, segments: Points, weights: NDArray[Any], colour: str, max_width: float
) -> None:
    widths = 0.2 + max_width * np.abs(weights) / (np.abs(weights).max(initial=0) or 1)
    alpha = float(np.clip(6 / math.sqrt(len(weights) + 1), 0.25, 0.8))
    lines = LineCollection(list(segments), colors=colour, alpha=alpha, lw=widths)
    axes.add_collection(lines, autolim=False)


@draw_problem_solution.register
def draw_cut(problem: MaxCut, sides: Solution | None, axes: Axes) -> None:
    if sides is None:
        return draw_placeholder(axes, "No solution")
    tails, heads, _ = problem.form.pairs
    cut_size = np.count_nonzero(sides[tails] != sides[heads])
    title = f"Cut: {cut_size:,} of {len(tails):,} edges cross it"
    if problem.size <= MAX_CUT_GRAPH_NODES:
        draw_cut_graph(axes, problem, sides)
        title += ", in green"
    else:
        draw_cut_matrix(axes, problem, sides)
    axes.set_title(title)


def draw_cut_graph(axes: Axes, problem: MaxCut, sides: Solution) -> None:
    """Draw the nodes of the two sides on opposite arcs of a circle."""
    points = np.empty((problem.size, 2))
    for side in (0, 1):
        count = np.count_nonzero(sides == side)
        turns = side / 2 + 0.06 + 0.38 * (np.arange(count) + 0.5) / count
        points[sides == side] = compute_circle_points(turns)
    maps.configure_axes(axes, Embedding(points), 0.1)
    tails, heads, weights = problem.form.pairs
    segments = np.stack((points[tails], points[heads]), axis=1)
    is_cut = sides[tails] != sides[heads]
    draw_weighted_edges(axes, segments[~is_cut], weights[~is_cut], GREY, 0.6)
    draw_weighted_edges(axes, segments[is_cut], weights[is_cut], GREEN, 1.2)
    for side, colour in enumerate((BLUE, ORANGE)):
        maps.draw_markers(axes, points[sides == side], colour, 2)
    maps.draw_labels(axes, points, problem.labels, points * (3, 1))


def draw_cut_matrix(axes: Axes, problem: MaxCut, sides: Solution) -> None:
    """Draw the adjacency matrix sorted by side, so cut edges lie in the off-diagonal blocks."""
    size = problem.size
    boundary = int(np.count_nonzero(sides == 0))
    tails, heads, weights = problem.form.pairs
    bin_count = int(np.clip(math.sqrt(len(tails)) / 2, 20, MAX_CUT_BINS))
    ranks = np.where(sides, boundary + sides.cumsum(), (1 - sides).cumsum()) - 1
    bins = ranks * bin_count // size
    cells = bins[tails] * bin_count + bins[heads]
    totals = np.bincount(cells, weights, bin_count**2).reshape(bin_count, bin_count)
    totals = totals + totals.T
    max_total = np.abs(totals).max() or 1
    colourmap: Colormap | str = BLUE_COLOURMAP
    norm: Normalize = PowerNorm(0.8, 0, max_total)
    if totals.min() < 0:
        colourmap = "RdBu"
        norm = Normalize(-max_total, max_total)
    image = axes.imshow(totals, colourmap, norm, extent=(0, size, size, 0), interpolation="none")
    axes.figure.colorbar(image, ax=axes, shrink=0.6, label="weight of the edges in a cell")
    axes.axhline(boundary, color=TEXT_COLOUR, lw=0.8)
    axes.axvline(boundary, color=TEXT_COLOUR, lw=0.8)
    ticks = boundary / 2, (boundary + size) / 2
    tick_labels = f"side 0: {boundary:,} nodes", f"side 1: {size - boundary:,} nodes"
    axes.set_xticks(ticks, tick_labels)
    axes.set_yticks(ticks, tick_labels, rotation=90, va="center")


@draw_problem_solution.register
def draw_assignment(problem: QAP, locations: Solution | None, axes: Axes) -> None:
    """Draw the facilities at their locations, joined by the largest flows."""
    if locations is None:
        return draw_placeholder(axes, "No solution")
    embedding = embed_distances(problem.distance)
    points = embedding.points[locations]
    maps.configure_axes(axes, embedding, 0.08)
    flows = np.triu(abs(problem.flow) + abs(problem.flow.T), 1)
    tails, heads = np.nonzero(flows)
    largest = np.argsort(-flows[tails, heads], kind="stable")[: min(3 * problem.size, MAX_FLOWS)]
    tails, heads = tails[largest], heads[largest]
    segments = np.stack((points[tails], points[heads]), axis=1)
    draw_weighted_edges(axes, segments, flows[tails, heads], GREEN, 3)
    maps.draw_markers(axes, embedding.points, "#c4c9d2")
    maps.draw_markers(axes, points, BLUE, 1.6)
    if maps.should_draw_labels(problem.labels):
        assignment = problem.to_labels(locations.tolist())
        labels = [f"{facility} → {location}" for facility, location in assignment.items()]
        maps.draw_labels(axes, points, labels, points - points.mean(axis=0))
    axes.set_title(f"Facility → location, with the {len(tails):,} largest flows{ESTIMATED_NOTE}")


@draw_problem_solution.register
def draw_variables(problem: BinaryProblem, values: Solution | None, axes: Axes) -> None:
    """Draw one square per variable, in row-major order."""
    if values is None:
        return draw_placeholder(axes, "No solution")
    is_two_valued = np.isin(values, (0, 1)).all() or problem.domains.is_spin.all()
    shades = values == 1 if is_two_valued else values / np.abs(values).max()
    column_count = math.ceil(math.sqrt(problem.size))
    cells = np.full((math.ceil(problem.size / column_count), column_count), np.nan, np.float32)
    cells.flat[: problem.size] = np.abs(shades)
    norm = Normalize(-0.05, 1.5)
    if problem.size > MAX_LABELLED_VARIABLES:
        axes.imshow(cells, BLUE_COLOURMAP, norm)
    else:
        axes.pcolormesh(cells, edgecolors="white", lw=2, cmap=BLUE_COLOURMAP, norm=norm)
        axes.set(aspect=1, ylim=(len(cells), 0))
        font_size = 7 if column_count > 5 else 10
        for index, label in enumerate(problem.labels):
            row, column = divmod(index, column_count)
            axes.text(
                column + 0.5,
                row + 0.5,
                escape_text(label, 640 // font_size // column_count)
                + ("" if is_two_valued else f"\n{values[index]}"),
                color="white" if cells.flat[index] > 0.6 else TEXT_COLOUR,
                ha="center",
                va="center",
                size=font_size,
            )
    axes.set_axis_off()
    description = "1, in blue" if is_two_valued else "nonzero; darker is further from 0"
    axes.set_title(f"{np.count_nonzero(shades):,} of {problem.size:,} variables are {description}")
