"""Associative memories: `store` patterns, then `recall` them from noisy probes."""

from hopsolve.memory.outcomes import Cancelled, CapacityWarning, PairRecall, Recall
lazy from hopsolve.memory.bidirectional import BAM
lazy from hopsolve.memory.continuous import ContinuousHopfield
lazy from hopsolve.memory.discrete import ComplexHopfield, DiscreteHopfield, distance, recall

__all__ = [
    "BAM",
    "Cancelled",
    "CapacityWarning",
    "ComplexHopfield",
    "ContinuousHopfield",
    "DiscreteHopfield",
    "PairRecall",
    "Recall",
    "distance",
    "recall",
]
