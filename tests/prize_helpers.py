"""Random tours with optional stops, and a brute-force oracle that shares no code with TSP."""

import math
from itertools import pairwise, permutations, product
from typing import NamedTuple

import numpy as np

import hopsolve as hs


class PrizeCase(NamedTuple):
    problem: hs.TSP
    lengths: dict[tuple[int, ...], float]  # of every order of every subset
    objectives: dict[tuple[int, ...], float]  # of the feasible orders

    @property
    def optimum(self):
        select_best = min if self.problem.max_length is None else max
        return select_best(self.objectives.values(), default=None)


def list_legs(order, is_open):
    return list(pairwise(order if is_open else (*order, order[0])))


def measure_strokes(segments, order, route, reversible):
    pinned = {route.get("start"), route.get("end")} if route["open"] else set()
    choices = [(0, 1) if reversible and stroke not in pinned else (0,) for stroke in order]
    return min(
        math.fsum(
            float(np.abs(segments[a, 1 - flip_a] - segments[b, flip_b]).sum())
            for (a, flip_a), (b, flip_b) in list_legs(
                tuple(zip(order, flips, strict=True)), route["open"]
            )
        )
        for flips in product(*choices)
    )


def meets_route(order, route, directed):
    start, end = route.get("start"), route.get("end")
    if start not in (None, *order) or end not in (None, order[-1]):
        return False
    if route["open"] and start not in (None, order[0]):
        return False
    legs = set(list_legs(order, route["open"]))
    legs |= set() if directed else {(b, a) for a, b in legs}
    fixed, forbidden = (set(route.get(name, ())) for name in ("fixed_edges", "forbidden_edges"))
    return fixed <= legs and not forbidden & legs


def draw_route(rng, size, allows_edges):
    start, end = (*rng.permutation(size).tolist(), None)[:2]
    route = {"open": bool(rng.random() < 0.5)}
    if rng.random() < 0.6:
        route["start"] = start
    if route["open"] and rng.random() < 0.5:
        route["end"] = end
    for name, max_count in (("fixed_edges", 2), ("forbidden_edges", size)):
        if allows_edges and size > 1 and rng.random() < 0.35:
            count = rng.integers(1, max_count + 1)
            route[name] = [tuple(rng.permutation(size)[:2].tolist()) for _ in range(count)]
    return route


def draw_prizes(rng, size):
    prizes = rng.integers(0, 40, size) * (rng.random(size) < 0.8)
    match rng.integers(6):
        case 0:
            return prizes / 8
        case 1:
            return np.where(rng.random(size) < 0.3, 10**12, prizes)
        case 2 if rng.random() < 0.3:
            return 0 * prizes
    return prizes


def create_prize_case(seed, max_size=6):
    """Return a case of any variant. Values are dyadic where possible, so that sums are exact."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(1, max_size + 1))
    variant = rng.choice(["points", "symmetric", "directed", "strokes", "irreversible"])
    if variant in ("strokes", "irreversible"):
        size = min(size, 4)
        segments = rng.integers(0, 20, (size, 2, 2))
        plain = hs.TSP.from_segments(segments, variant == "strokes", metric="manhattan")
    elif variant == "points":
        plain = hs.TSP.from_points(rng.random((size, 2)) * 30)
    else:
        matrix = rng.integers(0, 30, (size, size))
        if rng.random() < 0.3:
            matrix = np.where(rng.random((size, size)) < 0.3, np.inf, matrix / 4)
        matrix = matrix if variant == "directed" else np.minimum(matrix, matrix.T)
        plain = hs.TSP.from_matrix(matrix, directed=variant == "directed", missing=math.inf)
    route = draw_route(rng, size, variant != "strokes")
    prizes = draw_prizes(rng, size)
    distances = plain.distance_matrix()
    lengths = {
        order: measure_strokes(segments, order, route, variant == "strokes")
        if variant in ("strokes", "irreversible")
        else math.fsum(distances[leg] for leg in list_legs(order, route["open"]))
        for count in range(1, size + 1)
        for order in permutations(range(size), count)
    }
    # A limit that some tour attains exactly tests the comparison.
    attained = rng.choice([length for length in lengths.values() if length < math.inf]).item()
    max_length = [None, None, None, 0, attained, attained, 0.6 * attained][rng.integers(7)]
    objectives = {
        order: math.fsum(prizes[list(order)])
        if max_length is not None
        else math.fsum([length, *np.delete(prizes, order)])
        for order, length in lengths.items()
        if meets_route(order, route, plain.directed)
        and length < math.inf
        and (max_length is None or length <= max_length)
    }
    try:
        problem = plain.with_route(**route, prizes=prizes, max_length=max_length)
    except hs.InputError:
        assert not objectives
        return create_prize_case(seed + 10**6, max_size)
    return PrizeCase(problem, lengths, objectives)
