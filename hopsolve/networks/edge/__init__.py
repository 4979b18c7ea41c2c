"""The edge network: a neuron per candidate edge, and a dual variable per constraint.

In this package a city is a node of the circuit, so a directed problem has two per stop.
"""
