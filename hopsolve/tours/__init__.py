"""Tour data structures for kernels, shared by the edge network, local search and the proof."""
