"""The Potts network: one neuron per one-hot group, with dual variables for the other rows."""
