"""Evaluate the Hopfield-Tank network over a range of penalties, n′ and gain."""
