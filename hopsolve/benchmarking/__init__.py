"""Measure the networks and the baselines on sets of problem files."""
