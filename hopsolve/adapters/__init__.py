"""The interfaces of other libraries: dimod and networkx."""
