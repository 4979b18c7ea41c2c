from sklearn import linear_model
from sklearn.datasets import load_digits

from hopsolve.learning import Perceptron

CORNERS = [[0, 0], [0, 1], [1, 0], [1, 1]]
XOR = [0, 1, 1, 0]


def test_perceptron_learns_and_but_not_xor():
    labels = ["no", "no", "no", "yes"]
    and_model = Perceptron().fit(CORNERS, labels)
    xor_model = Perceptron().fit(CORNERS, XOR)
    assert and_model.converged_
    assert and_model.predict(CORNERS).tolist() == labels
    assert not xor_model.converged_
    assert xor_model.score(CORNERS, XOR) <= 0.75


def test_perceptron_matches_scikit_learn():
    x, y = load_digits(return_X_y=True)
    actual = Perceptron(max_epochs=3, shuffle=False).fit(x, y)
    expected = linear_model.Perceptron(max_iter=3, tol=None, shuffle=False).fit(x, y)
    assert (actual.coef_ == expected.coef_).all()
    assert (actual.predict(x) == expected.predict(x)).all()
