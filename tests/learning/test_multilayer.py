import pickle

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from hopsolve import InputError
from hopsolve.learning import MultilayerPerceptron

CORNERS = [[0, 0], [0, 1], [1, 0], [1, 1]]
XOR = [0, 1, 1, 0]
FUNCTIONS = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "relu": lambda x: x.clip(0),
}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"hidden": 6, "activation": "tanh", "batch_size": 1, "momentum": 0},
        {"hidden": 6, "activation": "sigmoid", "loss": "squared", "adaptive": True},
        {"hidden": (8, 8), "activation": "tanh", "batch_size": None, "steepness": 2},
    ],
)
def test_hidden_layer_learns_xor(settings):
    for seed in range(3):
        model = MultilayerPerceptron(seed=seed, **settings).fit(CORNERS, XOR)
        assert model.predict(CORNERS).tolist() == XOR


@pytest.mark.parametrize("activation", FUNCTIONS)
@pytest.mark.parametrize("loss", ["cross-entropy", "squared"])
def test_loss_and_gradient_match_numpy_and_differences(activation, loss):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9, 3))
    y = np.arange(9) % 3
    model = MultilayerPerceptron(
        (5, 4), activation=activation, loss=loss, steepness=1.7, max_epochs=1
    )
    mean_loss, gradient = model.fit(x, y).loss_and_gradient(x, y)

    outputs = (x - model.centre_) / model.scale_
    for weights, biases in zip(model.coefs_, model.intercepts_, strict=True):
        nets = (outputs @ weights + biases) / 1.7
        outputs = FUNCTIONS[activation](nets)
    outputs = FUNCTIONS["sigmoid"](nets) if loss == "squared" else np.exp(nets)
    probabilities = outputs / outputs.sum(axis=1, keepdims=True)
    expected = np.eye(3)[y]
    errors = (
        (outputs - expected) ** 2 / 2 if loss == "squared" else -expected * np.log(probabilities)
    )
    assert mean_loss == pytest.approx(errors.sum() / 9, rel=1e-9)
    assert model.predict_proba(x) == pytest.approx(probabilities, abs=1e-5)

    def compute_loss(step):
        return model.loss_and_gradient(x, y, model.weights_ + step)[0]

    differences = [
        (compute_loss(step) - compute_loss(-step)) / 2e-5 for step in 1e-5 * np.eye(len(gradient))
    ]
    assert gradient == pytest.approx(differences, abs=1e-7)


def test_update_is_gradient_step_plus_momentum():
    settings = {"batch_size": None, "learning_rate": 0.2, "momentum": 0.5}
    a, b, c = (
        MultilayerPerceptron(5, max_epochs=k, **settings).fit(CORNERS, XOR) for k in (1, 2, 3)
    )
    step = 0.5 * (b.weights_ - a.weights_) - 0.2 * b.loss_and_gradient(CORNERS, XOR)[1]
    assert c.weights_ - b.weights_ == pytest.approx(step, abs=1e-6)


def test_adaptive_rate_prevents_divergence():
    x, y = load_wine(return_X_y=True)
    model = MultilayerPerceptron(learning_rate=500)
    with pytest.raises(InputError, match="learning_rate: training diverged"):
        model.fit(x, y)
    model.set_params(adaptive=True).fit(x, y)
    assert (np.diff(model.loss_curve_) <= 0).all()
    assert model.score(x, y) > 0.95


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_digits_accuracy_matches_scikit_learn():
    x, x_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
    expected = MLPClassifier(random_state=0).fit(x / 16, y).score(x_test / 16, y_test)
    model = pickle.loads(pickle.dumps(MultilayerPerceptron().fit(x, y)))
    assert model.score(x_test, y_test) >= expected - 0.01
    assert model.score(x, y) > 0.99


@pytest.mark.parametrize("batch_size", [1, 32, None])
@pytest.mark.parametrize("settings", [{}, {"activation": "sigmoid", "loss": "squared"}])
def test_default_rate_converges_for_every_batch_size(batch_size, settings):
    x, y = load_digits(return_X_y=True)
    model = MultilayerPerceptron(batch_size=batch_size, max_epochs=400, **settings)
    assert model.fit(x[:300], y[:300]).score(x[:300], y[:300]) > 0.95
