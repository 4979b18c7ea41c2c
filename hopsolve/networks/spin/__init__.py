"""The spin network and the Boltzmann machine: one neuron per binary variable."""
