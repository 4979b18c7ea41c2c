"""The permutation network for the QAP: softassign dynamics, polished by tabu search."""
