import psutil
import pytest

from hopsolve.engine import warmup_worker
from hopsolve.engine.warmup import create_small_tour, run_warmup_solve
from hopsolve.jit.decorators import kernel
from hopsolve.networks.edge.bound import solve_relaxation
from hopsolve.networks.edge.local_search import run_descent
from hopsolve.networks.edge.spec import EDGE_SPEC


@pytest.mark.parametrize(
    ("cpu_count", "has_prizes", "expected_count"), [(1, False, 0), (2, False, 1), (2, True, 1)]
)
def test_the_worker_runs_from_a_cache_miss_to_the_end_of_the_block(
    monkeypatch, tmp_path, cpu_count, has_prizes, expected_count
):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(warmup_worker, "get_cpu_count", lambda: cpu_count)
    other_children = set(psutil.Process().children())
    with warmup_worker.compile_in_parallel(has_prizes=has_prizes):
        assert set(psutil.Process().children()) <= other_children
        assert kernel(lambda value: value + 1)(1) == 2
        assert len(set(psutil.Process().children()) - other_children) == expected_count
    assert set(psutil.Process().children()) <= other_children


def test_the_worker_compiles_the_signatures_that_a_solve_uses():
    run_warmup_solve(EDGE_SPEC.warmup_settings[0], create_small_tour)
    signatures = solve_relaxation.signatures + run_descent.signatures
    warmup_worker.main()
    assert solve_relaxation.signatures + run_descent.signatures == signatures
