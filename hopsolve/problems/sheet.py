"""The table that a tour problem was read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from hopsolve.problems.headings import STROKE_ROLES, Row


@dataclass(frozen=True, kw_only=True, repr=False)
class Sheet:
    """The input row of each city, kept to be written back in visiting order.

    Attributes:
        header: The heading of each column; "" where the input has none.
        rows: One row of cells per city.
        roles: The 0-based column of each of lat, lon, x, y, z and name that was read; for
            strokes, of x1, y1, z1, x2, y2 and z2.
        vector_columns: The columns of the coordinates, if these have no roles.
        prize_column: The column of the prizes, or None.
        prizes: That column's values as a reader parsed them, with NaN for a blank cell.
        delimiter: The delimiter of a text file; "" if the cells have types.
        decimal_mark: "." or ",".
    """

    header: Sequence[str]
    rows: Sequence[Row]
    roles: Mapping[str, int]
    vector_columns: Sequence[int] = ()
    prize_column: int | None = None
    prizes: ArrayLike | None = None
    delimiter: str = ""
    decimal_mark: str = "."

    @property
    def coordinate_columns(self) -> list[int]:
        """The columns of the coordinates, in the order of `TSP.coordinate_rows`."""
        axes = ("lat", "lon", "x", "y", "z", *STROKE_ROLES)
        return [*self.vector_columns, *(self.roles[axis] for axis in axes if axis in self.roles)]

    @property
    def used_columns(self) -> dict[str, str]:
        """The heading of the column that was read for each role."""
        titles = {role: self.get_column_title(index) for role, index in self.roles.items()}
        if indices := self.vector_columns:
            titles["coordinates"] = " to ".join(self.get_column_title(indices[i]) for i in (0, -1))
        if self.prize_column is not None:
            titles["prize"] = self.get_column_title(self.prize_column)
        return titles

    @property
    def unused_columns(self) -> list[str]:
        """The headings of the non-empty columns that have no effect on the problem."""
        used_indices = {*self.roles.values(), *self.vector_columns, self.prize_column}
        return [
            self.get_column_title(index)
            for index in range(len(self.header))
            if index not in used_indices and any(row[index] != "" for row in self.rows)
        ]

    def get_column_title(self, index: int) -> str:
        return self.header[index] or f"column {index + 1}"

    def __repr__(self) -> str:
        return f"Sheet(used_columns={self.used_columns}, unused_columns={self.unused_columns})"
