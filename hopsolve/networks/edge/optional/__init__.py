"""The edge network for tours with optional stops: a skip neuron per stop, and a length limit.

A stop is one node, or two if it is directed or a stroke. Its skip neuron is an edge from its first
node to its last, so a skipped stop is a cycle of its own and every node still has degree 2.
"""
