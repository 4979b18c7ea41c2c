"""A second, finer graph for instances with far outliers or far-apart clusters.

An edge's noise and step size grow with its cost, so the network cannot tell apart the long edges
between two clusters. While the order of the clusters stays the same, every tour crosses the same
gaps. The gaps that the current tour crosses can therefore be discounted to the clusters' size.
"""

import math
from typing import Self

import numpy as np

from hopsolve.jit.types import Ints
from hopsolve.networks.edge.graph import Graph, build_graph
from hopsolve.tours.candidates import Candidates
from hopsolve.tours.exchange import list_edges
from hopsolve.tours.instance import TourInstance
from hopsolve.tours.outliers import (
    MIN_CLUSTER_OCTAVES,
    FarClusters,
    find_far_clusters,
    list_gap_thresholds,
)

DISCOUNTED_GAP = 1.0  # in cluster radii; a shorter gap would make extra crossings attractive


class GapDiscounter:
    def __init__(
        self, instance: TourInstance, candidates: Candidates, clusters: FarClusters
    ) -> None:
        self.instance = instance
        self.radius = clusters.radius
        nodes = np.arange(instance.size, dtype=np.int32)
        # The depot is a cluster by itself.
        labels = np.append(clusters.labels, clusters.labels.max() + 1)[instance.to_cities(nodes)]
        pairs = candidates.list_pairs()
        is_crossing = np.not_equal(*labels[pairs.T])
        self.crossing_pairs = pairs[is_crossing & (candidates.length > self.radius)]
        if instance.circuit.directed:  # a gap may have another length in each direction
            labels = 2 * labels + nodes % 2
        graph = build_graph(instance.distances, candidates, is_crossing)
        self.graph = graph._replace(cluster=labels.astype(np.int32))

    @classmethod
    def create_if_needed(cls, instance: TourInstance, candidates: Candidates) -> Self | None:
        """Return None unless the instance has far clusters."""
        thresholds = list_gap_thresholds(candidates.length, MIN_CLUSTER_OCTAVES)
        if instance.circuit.directed:  # its candidates need not connect the clusters
            thresholds.append(math.inf)
        if not thresholds:
            return None
        city_pairs = instance.to_cities(candidates.list_pairs())
        problem = instance.circuit.problem
        clusters = find_far_clusters(problem, city_pairs, candidates.length, thresholds)
        return None if clusters is None else cls(instance, candidates, clusters)

    def build_discounted_graph(self, order: Ints) -> Graph:
        """Return the graph in which the gaps that the tour `order` crosses are discounted."""
        cluster = self.graph.cluster
        edges = list_edges(order)
        edges = edges[np.not_equal(*cluster[edges.T])]
        pairs = np.concatenate((edges, self.crossing_pairs))
        gaps = np.full((cluster.max() + 1,) * 2, np.inf)
        np.minimum.at(gaps, tuple(cluster[pairs.T]), self.instance.get_edge_lengths(pairs))
        gaps = np.minimum(gaps, gaps.T)
        a, b = cluster[edges.T]
        excess = np.nan_to_num(gaps[a, b], posinf=0) - DISCOUNTED_GAP * self.radius
        discount = np.zeros_like(gaps)
        discount[a, b] = discount[b, a] = np.maximum(excess, 0)
        return self.graph._replace(discount=discount)
