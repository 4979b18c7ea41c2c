"""Figures, animations and HTML pages. A `draw_` function draws on the axes or panel passed in."""
