"""Assemble the IntegerProgram of a binary problem or a model."""

from dataclasses import replace
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array, diags_array

from hopsolve.problems.domains import Domains
from hopsolve.problems.program import IntegerProgram, Rows, Values
from hopsolve.problems.quadratic import Quadratic
from hopsolve.problems.rows import ConstraintRows


def build_program(cost: Quadratic, rows: ConstraintRows, domains: Domains) -> IntegerProgram:
    """Return the program that minimises `cost`, in which each spin s is written as 2y − 1."""
    upper_triangle = cost.couplings.astype(np.float64)
    squares = upper_triangle.diagonal()
    if squares.any():
        upper_triangle = upper_triangle - diags_array(squares)
    program = IntegerProgram(
        offset=float(cost.offset),
        linear=cost.linear.astype(np.float64),
        squares=squares,
        couplings=csr_array(upper_triangle + upper_triangle.T),
        lower=domains.lower.astype(np.float64),
        upper=domains.upper.astype(np.float64),
        rows=Rows(
            matrix=rows.matrix.copy(),
            products=rows.products,
            lower=rows.lower.copy(),
            upper=rows.upper.copy(),
            tolerances=rows.allowances,
            is_hard=~rows.is_soft,
            linear_penalties=rows.penalties,
            square_penalties=rows.square_penalties,
            has_fixed_weight=np.zeros(len(rows.names), np.bool_),
            origins=np.arange(len(rows.names)),
        ),
    )
    if not domains.is_spin.any():
        return program
    shifts = domains.is_spin.astype(np.float64)
    shifted = program.substitute_variables(-shifts, np.arange(program.size))
    return scale_variables(shifted, 1 + shifts)


def scale_variables(program: IntegerProgram, scales: Values) -> IntegerProgram:
    """Return the program in y, where x = scales · y."""
    diagonal: Any = diags_array(scales, format="csr")
    products = program.rows.products
    product_values = products.values * scales[products.first] * scales[products.second]
    return replace(
        program,
        linear=program.linear * scales,
        squares=program.squares * scales**2,
        couplings=(diagonal @ program.couplings @ diagonal).sorted_indices(),
        lower=program.lower / scales,
        upper=program.upper / scales,
        rows=replace(
            program.rows,
            matrix=(program.rows.matrix @ diagonal).sorted_indices(),
            products=products._replace(values=product_values),
        ),
    )
