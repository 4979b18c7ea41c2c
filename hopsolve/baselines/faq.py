"""scipy's `quadratic_assignment` by FAQ, restarted from random points until the time is up."""

import numpy as np
from scipy.optimize import quadratic_assignment

from hopsolve.baselines.protocol import BaselineIncumbent, BaselineOutput, Limits
from hopsolve.problems.qap import FREE, QAP


def solve(problem: QAP, limits: Limits) -> BaselineOutput:
    incumbent = BaselineIncumbent(problem)
    fixed = np.flatnonzero(problem.fixed != FREE)
    flow = np.pad(problem.flow, (0, len(problem.locations) - problem.size)).astype(float)
    options = {
        "rng": np.random.default_rng(limits.seed),
        "maximize": problem.sense == "maximize",
        "partial_match": np.column_stack((fixed, problem.fixed[fixed])),
        "P0": "barycenter",
    }
    while incumbent.solution is None or not limits.is_expired:
        result = quadratic_assignment(flow, problem.distance.astype(float), "faq", options)  # type: ignore[call-overload]
        incumbent.update_incumbent(result.col_ind[: problem.size])
        options["P0"] = "randomized"
    return incumbent.build_output()
