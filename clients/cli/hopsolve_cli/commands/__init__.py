"""One module per command. A `_runner` module holds what is slow to import."""
