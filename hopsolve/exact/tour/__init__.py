"""Branch and cut for tours. `proof` is the entry point; the other modules work on plain arrays."""
