"""Assemble the sections of an LP file into a model."""

from dataclasses import replace

import numpy as np

from hopsolve.common.errors import quote_value
from hopsolve.formats.algebraic_conversion import to_quadratic_model
from hopsolve.formats.algebraic_model import (
    AlgebraicModel,
    Constraints,
    Indices,
    Objective,
    Variables,
)
from hopsolve.formats.lp.bounds import BOUNDS_HINT, mark_free_keywords, parse_bounds
from hopsolve.formats.lp.constraints import parse_constraints
from hopsolve.formats.lp.expressions import OBJECTIVE_GRAMMAR, check_grammar, evaluate_sums
from hopsolve.formats.lp.sections import SectionKind, create_line_error, split_sections
from hopsolve.formats.lp.tokens import (
    BOUNDARY,
    BOUNDS_SYNTAX,
    DECLARATION_SYNTAX,
    EXPRESSION_SYNTAX,
    VARIABLE,
    Syntax,
    Tokenizer,
    Tokens,
)
from hopsolve.problems.base import Sense
from hopsolve.problems.model import QuadraticModel


def parse_problem(text: str, name: str) -> QuadraticModel:
    """Return the problem called `name` in the LP file `text`."""
    return to_quadratic_model(parse_model(text), name)


@np.errstate(over="ignore", invalid="ignore")  # non-finite results are rejected with their lines
def parse_model(text: str) -> AlgebraicModel:
    """Return the model in the LP file `text`, with its variables in order of first occurrence.

    Raises:
        InputError: `text` does not follow the grammar. The location is the line.
    """
    sense, sections = split_sections(text)
    tokenizer = Tokenizer(len(text))

    def tokenize_kinds(syntax: Syntax, *kinds: SectionKind) -> Tokens:
        selected = [section for section in sections if section.kind in kinds]
        return tokenizer.tokenize_sections(selected, syntax)

    # The declarations come first, because they show whether `a-b` is a name or a difference.
    binaries = tokenize_kinds(DECLARATION_SYNTAX, SectionKind.BINARIES)
    generals = tokenize_kinds(DECLARATION_SYNTAX, SectionKind.GENERALS)
    bounds = mark_free_keywords(tokenizer, tokenize_kinds(BOUNDS_SYNTAX, SectionKind.BOUNDS))
    objective_tokens = tokenize_kinds(EXPRESSION_SYNTAX, SectionKind.OBJECTIVE)
    row_tokens = tokenize_kinds(
        EXPRESSION_SYNTAX, SectionKind.CONSTRAINTS, SectionKind.LAZY_CONSTRAINTS
    )
    order, line_numbers = order_variables(
        len(tokenizer.names), [objective_tokens, row_tokens, bounds, binaries, generals]
    )

    objective = parse_objective(tokenizer, objective_tokens, sense)
    constraints = parse_constraints(tokenizer, row_tokens)
    lower, upper = parse_bounds(tokenizer, bounds)
    check_bound_names(tokenizer, bounds, [objective_tokens, row_tokens, binaries, generals])
    is_integer = np.zeros(len(lower), np.bool_)
    for declarations in (binaries, generals):
        check_declarations(tokenizer, declarations)
        is_integer[declarations.variables] = True
    lower[binaries.variables] = lower[binaries.variables].clip(min=0)
    upper[binaries.variables] = upper[binaries.variables].clip(max=1)

    new_indices = np.zeros(len(lower), np.int32)
    new_indices[order] = np.arange(len(order))
    return AlgebraicModel(
        variables=Variables(
            names=np.array(tokenizer.names, object)[order].tolist(),
            is_integer=is_integer[order],
            lower=lower[order],
            upper=upper[order],
            line_numbers=line_numbers,
        ),
        objective=renumber_variables(objective, new_indices),
        constraints=renumber_variables(constraints, new_indices),
    )


def parse_objective(tokenizer: Tokenizer, tokens: Tokens, sense: Sense) -> Objective:
    check_grammar(tokenizer, tokens, OBJECTIVE_GRAMMAR)
    sums = evaluate_sums(tokens)
    offset = float(sums.constants.sum())
    if not np.isfinite(offset):
        raise tokens.create_error(np.abs(tokens.values).argmax(), "a constant is not finite")
    return Objective(sense=sense, offset=offset, linear=sums.linear, quadratic=sums.quadratic)


def check_declarations(tokenizer: Tokenizer, tokens: Tokens) -> None:
    is_invalid = (tokens.kinds != VARIABLE) & (tokens.kinds != BOUNDARY)
    if is_invalid.any():
        hint = "This section lists variable names, which start with a letter"
        raise tokenizer.create_syntax_error(tokens, int(is_invalid.argmax()), hint)


def check_bound_names(tokenizer: Tokenizer, bounds: Tokens, others: list[Tokens]) -> None:
    """Reject a bound such as `x+y <= 1`, which would otherwise define an unused variable."""
    is_used = np.zeros(len(tokenizer.names), np.bool_)
    for tokens in others:
        is_used[tokens.variables] = True
    for rank in np.flatnonzero(~is_used[bounds.variables]).tolist():
        name = tokenizer.names[bounds.variables[rank]]
        if not EXPRESSION_SYNTAX.name.fullmatch(name.encode()):
            line_number = int(bounds.line_numbers[bounds.find_kinds(VARIABLE)[rank]])
            reason = f"{quote_value(name)} is not a variable. {BOUNDS_HINT}"
            raise create_line_error(reason, line_number)


def order_variables(name_count: int, parts: list[Tokens]) -> tuple[Indices, Indices]:
    """Return the names' indices in order of first occurrence, and the line numbers of these."""
    occurrences = np.concatenate([part.variables for part in parts])
    line_numbers = np.concatenate([part.line_numbers[part.find_kinds(VARIABLE)] for part in parts])
    firsts = np.full(name_count, len(occurrences), np.int32)
    np.minimum.at(firsts, occurrences, np.arange(len(occurrences), dtype=np.int32))
    firsts = np.sort(firsts[firsts < len(occurrences)])
    return occurrences[firsts], line_numbers[firsts]


def renumber_variables[T: (Objective, Constraints)](part: T, new_indices: Indices) -> T:
    quadratic = part.quadratic
    return replace(
        part,
        linear=part.linear._replace(variables=new_indices[part.linear.variables]),
        quadratic=quadratic._replace(
            first=new_indices[quadratic.first], second=new_indices[quadratic.second]
        ),
    )
