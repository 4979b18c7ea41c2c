"""Back-propagation. One flat array holds every layer's weights, each followed by its biases."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from hopsolve.jit.decorators import OPTIONS, inline_function, kernel, kernel_function

RealArray = NDArray[Any]
IndexArray = NDArray[np.int64]
ACTIVATIONS = ("sigmoid", "tanh", "relu")
SIGMOID, TANH, RELU = range(3)


class Layers(NamedTuple):
    sizes: IndexArray  # neuron counts of the input, the hidden layers and the output
    starts: IndexArray  # the offset of each layer's weights, then their total count
    activation: int  # an index into ACTIVATIONS
    is_squared_loss: bool  # sigmoid outputs and squared error, or else softmax and cross-entropy
    gain: float  # 1 / steepness factor


class Workspace(NamedTuple):
    outputs: RealArray  # (layers, batch size × maximum layer size)
    errors: RealArray  # ∂E/∂net, likewise
    gradient: RealArray  # ∂E/∂w, with the layout of the weights


@kernel
def run_gradient_descent(
    layers: Layers,
    weights: RealArray,
    velocity: RealArray,
    workspace: Workspace,
    samples: RealArray,
    classes: IndexArray,
    order: IndexArray,
    batch_size: int,
    rate: float,
    momentum: float,
) -> float:
    """For each batch, Δw = momentum Δw − rate ∂E/∂w. Return the sum of the samples' losses.

    A `rate` of 0 only evaluates. `workspace` keeps the last batch's summed gradient.
    """
    to_real = weights.dtype.type
    total_loss = 0.0
    for start in range(0, len(order), batch_size):
        rows = order[start : start + batch_size]
        inputs = view_as_matrix(workspace.outputs[0], len(rows), layers.sizes[0])
        for row in range(len(rows)):
            for i in range(layers.sizes[0]):
                inputs[row, i] = samples[rows[row], i]
        propagate_forward(layers, weights, workspace, len(rows))
        total_loss += compute_loss(layers, workspace, classes, rows)
        if rate:
            propagate_backward(layers, weights, workspace, len(rows))
            # A partial last batch takes a smaller step, so that all samples have equal weight.
            decay = to_real(momentum)
            step = to_real(rate / batch_size)
            for i in range(len(weights)):
                change = decay * velocity[i] - step * workspace.gradient[i]
                velocity[i] = to_real(0) if abs(change) < to_real(1e-30) else change  # no denormals
                weights[i] += change
    return total_loss


def call_blas(a: RealArray, b: RealArray, product: RealArray) -> None:
    np.dot(a, b, product)


# numba's call of BLAS compiles only with reference counting, though it allocates nothing here.
multiply_matrices = numba.njit(no_cpython_wrapper=True, **OPTIONS | {"_nrt": True})(call_blas)


@inline_function
def view_as_matrix(flat: RealArray, rows: int, columns: int) -> RealArray:
    return flat[: rows * columns].reshape((rows, columns))


@kernel_function
def propagate_forward(
    layers: Layers, weights: RealArray, workspace: Workspace, sample_count: int
) -> None:
    """Compute the hidden layers' outputs, and gain · net for the last layer."""
    to_real = weights.dtype.type
    last = len(layers.sizes) - 1
    for layer in range(1, last + 1):
        fan_in = layers.sizes[layer - 1]
        width = layers.sizes[layer]
        layer_weights = view_as_matrix(weights[layers.starts[layer - 1] :], fan_in + 1, width)
        nets = view_as_matrix(workspace.outputs[layer], sample_count, width)
        multiply_matrices(
            view_as_matrix(workspace.outputs[layer - 1], sample_count, fan_in),
            layer_weights[:fan_in],
            nets,
        )
        for row in range(sample_count):
            for j in range(width):
                nets[row, j] = (nets[row, j] + layer_weights[fan_in, j]) * to_real(layers.gain)
        values = workspace.outputs[layer]
        if layer < last and layers.activation == RELU:
            for i in range(sample_count * width):
                values[i] = max(values[i], to_real(0))
        elif layer < last:
            span = 2.0 if layers.activation == TANH else 1.0  # tanh x = 2 σ(2x) − 1
            for i in range(sample_count * width):
                values[i] = span / (1 + compute_exp(-span * values[i])) - (span - 1)


@kernel_function
def compute_exp(x: float) -> float:
    """eˣ = (e^(x/256))²⁵⁶ for |x| ≤ 40, to 11 digits. Unlike the C library's, it vectorises."""
    x = min(max(x, -40.0), 40.0) / 256
    y = 1.0
    for term in range(8, 0, -1):
        y = 1 + y * x * (1 / term)
    for _ in range(8):
        y *= y
    return y


@kernel_function
def compute_loss(
    layers: Layers, workspace: Workspace, classes: IndexArray, rows: IndexArray
) -> float:
    """Convert the last layer's nets to outputs and error signals, and return the summed loss."""
    width = layers.sizes[-1]
    total_loss = 0.0
    outputs = view_as_matrix(workspace.outputs[-1], len(rows), width)
    errors = view_as_matrix(workspace.errors[-1], len(rows), width)
    for row in range(len(rows)):
        output = outputs[row]
        target = classes[rows[row]]
        if layers.is_squared_loss:
            for k in range(width):
                output[k] = 1 / (1 + compute_exp(-output[k]))
                residual = output[k] - (k == target)
                errors[row, k] = residual * output[k] * (1 - output[k]) * layers.gain
                total_loss += residual * residual / 2
            continue
        max_net = output[0]
        normalizer = 0.0
        for k in range(width):
            max_net = max(max_net, output[k])
        total_loss += max_net - output[target]
        for k in range(width):
            output[k] = compute_exp(output[k] - max_net)
            normalizer += output[k]
        total_loss += np.log(normalizer)
        for k in range(width):
            output[k] /= normalizer
            errors[row, k] = (output[k] - (k == target)) * layers.gain
    return total_loss


@kernel_function
def propagate_backward(
    layers: Layers, weights: RealArray, workspace: Workspace, sample_count: int
) -> None:
    to_real = weights.dtype.type
    for layer in range(len(layers.sizes) - 1, 0, -1):
        fan_in = layers.sizes[layer - 1]
        width = layers.sizes[layer]
        start = layers.starts[layer - 1]
        errors = view_as_matrix(workspace.errors[layer], sample_count, width)
        gradient = view_as_matrix(workspace.gradient[start:], fan_in + 1, width)
        multiply_matrices(
            view_as_matrix(workspace.outputs[layer - 1], sample_count, fan_in).T,
            errors,
            gradient[:fan_in],
        )
        gradient[fan_in] = 0
        for row in range(sample_count):
            for j in range(width):
                gradient[fan_in, j] += errors[row, j]
        if layer > 1:
            outputs = workspace.outputs[layer - 1]
            input_errors = workspace.errors[layer - 1]
            multiply_matrices(
                errors,
                view_as_matrix(weights[start:], fan_in, width).T,
                view_as_matrix(input_errors, sample_count, fan_in),
            )
            for i in range(sample_count * fan_in):
                input_errors[i] *= to_real(layers.gain) * compute_derivative(
                    layers.activation, outputs[i]
                )


@kernel_function
def compute_derivative(activation: int, output: Any) -> Any:
    """Return f′(net), given `output` = f(net)."""
    one = np.float32(1)
    if activation == RELU:
        return one if output > 0 else np.float32(0)
    return (one - output) * (one + output if activation == TANH else output)
