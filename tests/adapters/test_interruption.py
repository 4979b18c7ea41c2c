from threading import Event

import dimod
import networkx as nx
import pytest

import hopsolve as hs
from hopsolve.engine.coordinator import SearchCoordinator
from hopsolve.engine.small_tours import SmallTourCoordinator


@pytest.fixture
def interrupted_search(monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    for coordinator_class in (SearchCoordinator, SmallTourCoordinator):
        monkeypatch.setattr(coordinator_class, "run_search", raise_interrupt)


@pytest.mark.usefixtures("interrupted_search")
def test_sampler_raises_keyboard_interrupt():
    with pytest.raises(KeyboardInterrupt):
        hs.HopfieldSampler().sample(dimod.generators.ran_r(1, 8, seed=1))


@pytest.mark.usefixtures("interrupted_search")
def test_tsp_method_raises_keyboard_interrupt():
    with pytest.raises(KeyboardInterrupt):
        hs.tsp_method(nx.complete_graph(8))


def test_cancel_event_returns_a_cycle():
    cancel = Event()
    cancel.set()
    assert set(hs.tsp_method(nx.complete_graph(8), cancel=cancel)) == set(range(8))
