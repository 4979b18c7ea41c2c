"""The Hopfield-Tank network: one neuron per city and position, or per facility and location."""
