import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hopsolve.tours.exchange import (
    apply_exchange,
    compute_exchange,
    create_exchange_workspace,
    create_tour,
)
from tour_helpers import to_edge_set


@given(st.integers(4, 12).flatmap(lambda size: st.tuples(*[st.permutations(range(size))] * 2)))
def test_exchange_turns_source_into_target(orders):
    source, target = (create_tour(np.array(order, np.int32)) for order in orders)
    if len(exchange := compute_exchange(source, target)):
        assert apply_exchange(source, exchange, create_exchange_workspace(len(source.order)))
    assert to_edge_set(source.order) == to_edge_set(target.order)
    assert (source.order[source.position] == np.arange(len(source.order))).all()


@pytest.mark.parametrize(
    "exchange",
    [[(0, 1, 0, 5), (4, 5, 1, 4)], [(0, 2, 0, 4), (4, 5, 2, 5)]],
    ids=["subtours", "absent edge"],
)
def test_invalid_exchange_leaves_tour_unchanged(exchange):
    tour = create_tour(np.arange(8, dtype=np.int32))
    assert not apply_exchange(tour, np.array(exchange, np.int32), create_exchange_workspace(8))
    assert tour.order.tolist() == list(range(8))
