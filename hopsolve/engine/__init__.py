"""Run a network on a problem: the registry, the main loop, the incumbent and stopping."""
