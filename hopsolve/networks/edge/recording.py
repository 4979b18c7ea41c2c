"""Copy the network's state during an anneal: every round for an animation, else only the last."""

from typing import NamedTuple

import numpy as np

from hopsolve.jit.decorators import kernel_function, pass_by_reference
from hopsolve.jit.types import Doubles, Flags, Floats, Ints
from hopsolve.networks.edge.state import NetworkState

FRAME_COUNT, EDGE_COUNT, IS_RECORDING = range(3)  # indices of `FrameBuffer.status`
COST_TERM, CUT_TERM, EXCITATION_TERM = range(3)  # columns of `FrameBuffer.terms`


@pass_by_reference
class FrameBuffer(NamedTuple):
    """Cities are nodes of the instance. Dual values and energies are in units of `Graph.unit`."""

    status: Ints  # (3,)
    ends: Ints  # (edges, 2)
    is_clamped: Flags  # (edges,)
    outputs: Floats  # (frames, edges)
    degree_duals: Floats  # (frames, cities) in window order: city i is ends[i, 0]
    terms: Doubles  # (frames, 3)

    def start_recording(self) -> None:
        """Record the next anneal."""
        self.status[:] = 0
        self.status[IS_RECORDING] = 1


def create_frame_buffer(max_frames: int, max_cities: int, max_edges: int) -> FrameBuffer:
    return FrameBuffer(
        status=np.zeros(3, np.int32),
        ends=np.zeros((max_edges, 2), np.int32),
        is_clamped=np.zeros(max_edges, np.bool_),
        outputs=np.zeros((max_frames, max_edges), np.float32),
        degree_duals=np.zeros((max_frames, max_cities), np.float32),
        terms=np.zeros((max_frames, 3)),
    )


@kernel_function
def record_frame(buffer: FrameBuffer, state: NetworkState, gamma: float, is_last: bool) -> None:
    """Append a frame. The buffer's last frame is reserved for the anneal's last round."""
    frame = buffer.status[FRAME_COUNT]
    if frame == len(buffer.outputs) - 1 and not is_last:
        return
    window, duals = state.window, state.duals
    outputs = state.neurons.mean_output
    cost_term = cut_term = excitation_term = 0.0
    for e in range(state.counts.edges):
        buffer.ends[e, 0] = window.city[window.tail[e]]
        buffer.ends[e, 1] = window.city[window.head[e]]
        buffer.is_clamped[e] = window.is_clamped[e]
        x = buffer.outputs[frame, e] = outputs[e]
        cost_term += window.cost[e] * x
        excitation_term += gamma / 2 * state.neurons.scale[e] * x * (1 - x)
    for a in range(state.counts.cities):
        buffer.degree_duals[frame, a] = duals.value[a]
    for row in range(state.counts.cities, state.counts.constraints):
        residual = duals.rhs[row]
        for k in range(duals.row_start[row], duals.row_start[row + 1]):
            residual -= duals.sign[k] * outputs[duals.edge[k]]
        cut_term += duals.value[row] * residual
    buffer.terms[frame, COST_TERM] = cost_term
    buffer.terms[frame, CUT_TERM] = cut_term
    buffer.terms[frame, EXCITATION_TERM] = excitation_term
    buffer.status[FRAME_COUNT] = frame + 1
    buffer.status[EDGE_COUNT] = state.counts.edges
    buffer.status[IS_RECORDING] = not is_last
