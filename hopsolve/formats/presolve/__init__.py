"""Reduce an AlgebraicModel to bounded integer variables, with the same optimal objective.

`constants` replaces fixed variables, `continuous` removes the other continuous ones or proves them
integral, `bounds` derives the missing bounds of integers, and `pipeline` runs these in order.
"""
