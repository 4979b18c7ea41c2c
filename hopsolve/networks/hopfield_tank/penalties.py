"""The derived settings of the Hopfield-Tank network, its energy terms, and advice on violations."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopsolve.core.network_settings import HopfieldTank
from hopsolve.networks.hopfield_tank.layouts import Layout

DEFAULT_D = 500
MIN_STEPS = 200
RESTART_TIME_FRACTION = 0.4  # of a time limit
ADVICE = {
    "A": "the A term was violated ({a}): raise A",
    "B": "the B term was violated ({b}): raise B",
    "few": "the C term was violated (too few active neurons): raise C or n_prime, or lower D",
    "many": "the C term was violated (too many active neurons): lower n_prime, or raise A and B",
    "route": "a fixed, forbidden or end leg was not kept: raise D, or use the edge network",
}


def estimate_sweep_seconds(layout: Layout, schedule: str) -> float:
    """Return a fixed estimate, so that derived settings do not depend on the machine."""
    size = layout.size
    is_classic = schedule == "classic"
    row_nanoseconds = size * (20 + size / 20) if is_classic else 100 + size + size**2 / 150
    if not layout.is_ring:
        row_nanoseconds += size**2 / 20
    return max(size, 1) * row_nanoseconds * 1e-9


def derive_penalties(settings: HopfieldTank) -> dict[str, float]:
    """Return A, B, C and D: as set in `settings`, or else derived from those that are set."""
    is_classic = settings.schedule == "classic"
    d = DEFAULT_D if settings.D is None else settings.D
    default_penalty = (d or DEFAULT_D) * (1 if is_classic else 1.5)
    a = default_penalty if settings.A is None else settings.A
    b = default_penalty if settings.B is None else settings.B
    default_c = (a + b or 2 * DEFAULT_D) / (5 if is_classic else 50)
    c = default_c if settings.C is None else settings.C
    return {"A": float(a), "B": float(b), "C": float(c), "D": float(d)}


def derive_missing_settings(
    settings: HopfieldTank, layout: Layout, time_limit: float | None
) -> HopfieldTank:
    """Return `settings` with a derived value for every field that is None."""
    size = layout.size
    penalties = derive_penalties(settings)
    a, b, c, d = (penalties[name] for name in "ABCD")
    if settings.schedule == "classic":
        derived = {"n_prime": 1.5 * size, "gain": 50, "noise": 0.1}
        steps = 2000
    else:
        # The excitation C (n′ − n) must exceed a city's two edges, but not activate two neurons.
        edge_cost = 1.8 * layout.field_scale * d if layout.is_ring else 0
        surplus = ((a + b) / 2 + edge_cost) / c if c else 0
        derived = {"n_prime": size + surplus, "gain": 0.78, "noise": 0.022}
        steps = 80 * max(size, 50)
    if time_limit is not None:
        sweep_seconds = estimate_sweep_seconds(layout, settings.schedule)
        steps = int(np.clip(RESTART_TIME_FRACTION * time_limit / sweep_seconds, MIN_STEPS, steps))
    values: dict[str, Any] = dict(penalties)
    for name, default in derived.items():
        value = getattr(settings, name)
        values[name] = float(default if value is None else value)
    return replace(settings, **values, steps=int(settings.steps or steps))


def compute_energy_terms(state: NDArray[Any], layout: Layout, settings: Any) -> dict[str, float]:
    """Return the four terms for the outputs `state`, with `settings` in which no field is None."""
    self_products = (state * state).sum()
    return {
        "A": float(settings.A / 2 * ((state.sum(axis=0) ** 2).sum() - self_products)),
        "B": float(settings.B / 2 * ((state.sum(axis=1) ** 2).sum() - self_products)),
        "C": float(settings.C / 2 * (state.sum() - settings.n_prime) ** 2),
        "D": float(settings.D * layout.compute_d_term(state)),
    }


def list_violations(state: NDArray[np.bool_]) -> list[str]:
    """Return the keys of ADVICE that apply to `state`; none for a permutation matrix."""
    is_violated = {
        "A": state.sum(axis=0).max(initial=0) > 1,
        "B": state.sum(axis=1).max(initial=0) > 1,
        "few": state.sum() < len(state),
        "many": state.sum() > len(state),
    }
    return [name for name in is_violated if is_violated[name]]


def format_advice(
    violation_counts: Counter[str], restarts: int, valid_restarts: int, layout: Layout
) -> str:
    causes = "; ".join(
        f"in {count}, {ADVICE[name].format(**layout.violation_texts)}"
        for name, count in violation_counts.most_common()
    )
    return f"{valid_restarts} of {restarts} restarts were valid: {causes}."
