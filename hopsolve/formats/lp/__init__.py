"""The LP file format. docs/lp-files.md gives the grammar.

`sections` splits the text, `tokens` turns each section into arrays, `expressions`, `constraints`
and `bounds` interpret these, and `reader` assembles the model.
"""

from hopsolve.formats.lp.reader import parse_model, parse_problem
from hopsolve.formats.lp.sections import get_declared_encoding

__all__ = ["get_declared_encoding", "parse_model", "parse_problem"]
