"""Hopfield networks for tours and other quadratic problems. Read or build one, then `solve`."""

from hopsolve.common import version as _version

# Lazy, so that the command line starts without numpy, and a client runs without numba.
lazy from hopsolve import builders as builders
lazy from hopsolve import learning as learning
lazy from hopsolve import memory as memory
lazy from hopsolve.adapters.dimod_sampler import HopfieldSampler as HopfieldSampler
lazy from hopsolve.adapters.networkx_method import tsp_method as tsp_method
lazy from hopsolve.batch import solve_batch as solve_batch
lazy from hopsolve.cluster.executors import ClusterError as ClusterError
lazy from hopsolve.common.errors import HopsolveError as HopsolveError
lazy from hopsolve.common.errors import InputError as InputError
lazy from hopsolve.core.network_settings import AutoNetwork as AutoNetwork
lazy from hopsolve.core.network_settings import BoltzmannMachine as BoltzmannMachine
lazy from hopsolve.core.network_settings import EdgeNetwork as EdgeNetwork
lazy from hopsolve.core.network_settings import HopfieldTank as HopfieldTank
lazy from hopsolve.core.network_settings import PermutationNetwork as PermutationNetwork
lazy from hopsolve.core.network_settings import PottsNetwork as PottsNetwork
lazy from hopsolve.core.network_settings import SpinNetwork as SpinNetwork
lazy from hopsolve.core.neurons import NeuronMatrix as NeuronMatrix
lazy from hopsolve.core.result import BaselineResult as BaselineResult
lazy from hopsolve.core.result import Result as Result
lazy from hopsolve.core.result import Sample as Sample
lazy from hopsolve.export import Export as Export
lazy from hopsolve.export import to_qubo as to_qubo
lazy from hopsolve.formats.dimod_models import from_dimod as from_dimod
lazy from hopsolve.formats.readers import read as read
lazy from hopsolve.formats.readers import read_assignment as read_assignment
lazy from hopsolve.formats.readers import read_tour as read_tour
lazy from hopsolve.formats.writers import write as write
lazy from hopsolve.formats.writers import write_assignment as write_assignment
lazy from hopsolve.formats.writers import write_lp as write_lp
lazy from hopsolve.formats.writers import write_tour as write_tour
lazy from hopsolve.problems.base import Problem as Problem
lazy from hopsolve.problems.binary import QUBO as QUBO
lazy from hopsolve.problems.binary import Ising as Ising
lazy from hopsolve.problems.binary import MaxCut as MaxCut
lazy from hopsolve.problems.constraints import Constraint as Constraint
lazy from hopsolve.problems.model import QuadraticModel as QuadraticModel
lazy from hopsolve.problems.qap import QAP as QAP
lazy from hopsolve.problems.tsp import TSP as TSP
lazy from hopsolve.solver import solve as solve
lazy from hopsolve.tuning.result import Sweep as Sweep
lazy from hopsolve.tuning.runner import sweep as sweep

__all__ = [name for name in dir() if not name.startswith("_")]
__version__ = _version.VERSION
