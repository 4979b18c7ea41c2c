"""CSV, TSV and xlsx files: stop lists and distance matrices."""
