"""One package per network."""
