import csv
from types import SimpleNamespace

import numpy as np
import pytest

import hopsolve as hs
from hopsolve.benchmarking.best_known import find_best_known, load_best_known_entries
from hopsolve.benchmarking.fingerprint import compute_fingerprint
from hopsolve.benchmarking.measurement import Measurement
from hopsolve.benchmarking.references import finalize_references, select_best_known
from support import DATA, needs_data


def make_rounded_tsp(size):
    points = np.random.default_rng(0).integers(100, size=(size, 2))
    return hs.TSP.from_points(points, metric="EUC_2D")


def make_path_cut(node_count, edge_count):
    edges = {(index, index + 1): 1 for index in range(edge_count)}
    return hs.MaxCut(edges, labels=range(node_count))


def test_each_entry_has_exactly_one_check_and_fingerprints_are_unique():
    entries = load_best_known_entries().values()
    assert all((entry.fingerprint is None) != (entry.header is None) for entry in entries)
    fingerprints = [entry.fingerprint for entry in entries if entry.fingerprint]
    assert len(set(fingerprints)) == len(fingerprints)


def test_recent_gset_values_are_listed():
    expected = {"G60": 14190, "G61": 5799, "G62": 4872, "G63": 27052, "G64": 8753, "G72": 7008}
    expected["G77"] = 9940
    assert {name: load_best_known_entries()[name].value for name in expected} == expected


def test_name_and_size_do_not_match_an_entry_with_a_fingerprint():
    assert find_best_known(make_rounded_tsp(51), "eil51") is None


def test_entry_without_a_fingerprint_requires_name_size_and_header():
    problem = make_rounded_tsp(70)
    assert find_best_known(problem, "st70") == 675
    assert find_best_known(problem, "mine") is None
    assert find_best_known(make_rounded_tsp(71), "st70") is None
    assert find_best_known(hs.TSP.from_points(problem.points), "st70") is None
    assert find_best_known(problem.with_route(open=True), "st70") is None
    assert find_best_known(hs.QUBO(np.eye(70)), "st70") is None
    assert find_best_known(make_path_cut(800, 799), "G2") is None


@needs_data
def test_values_equal_their_source():
    entries = load_best_known_entries()
    with (DATA / "best_known.csv").open() as file:
        source = {row["name"]: float(row["best"]) for row in csv.DictReader(file)}
    values = {
        name: entry.value
        for name, entry in entries.items()
        if name in source or "-gen" not in name  # the table has only some of OPLib
    }
    assert values.items() <= source.items()


@needs_data
@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("tsplib/eil51.tsp", 426),
        ("tsplib/gr666.tsp", 294358),
        ("tsplib/lin318.tsp", 42029),
        ("tsplib/linhp318.tsp", 45214),
        ("tsplib/pr2392.tsp", 378032),
        ("atsp/br17.atsp", 39),
        ("gset/G11.txt", 564),
        ("qubo/bqp50-1.sparse", -2098),
        ("qaplib/nug12.dat", 578),
        ("qplib/QPLIB_0067.lp.gz", -110942),
        ("qplib/QPLIB_3413.lp.gz", 2192),
    ],
)
def test_public_instances_match_under_any_name(path, expected):
    assert find_best_known(hs.read(DATA / path), "renamed") == expected


def test_prizes_limit_and_required_cities_change_the_fingerprint():
    plain = make_rounded_tsp(70)
    routes = [
        {},
        {"prizes": [1] * 70},
        {"prizes": [2] * 70},
        {"max_length": 5},
        {"max_length": 6},
        {"max_length": 6, "start": 1},
    ]
    assert len({compute_fingerprint(plain.with_route(**route)) for route in routes}) == len(routes)
    assert find_best_known(plain.with_route(max_length=5), "st70") is None


@needs_data
def test_an_oplib_value_is_shipped_and_may_be_beaten():
    path = DATA / "oplib/eil51-gen2-50.oplib.gz"
    best_known = select_best_known(hs.read(path), path, SimpleNamespace(best_known_values={}))
    run = Measurement(
        file=path.name,
        solver="edge",
        seed=1,
        sign=-1,
        objective=1674,
        best_known=best_known.value,
        reference_source=best_known.source,
        is_improvable=best_known.is_improvable,
    )
    [finalized], [message] = finalize_references([run], 0)
    assert finalized.best_known == 1668
    assert "beats the best known value 1668" in message
