import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hopsolve import InputError
from hopsolve.learning import CompetitiveLayer, MultilayerPerceptron, Perceptron

CORNERS = [[0, 0], [0, 1], [1, 0], [1, 1]]
XOR = [0, 1, 1, 0]


def test_estimators_work_in_scikit_learn_pipelines():
    x, y = load_wine(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), MultilayerPerceptron())
    search = GridSearchCV(pipeline, {"multilayerperceptron__hidden": [8, (8, 8)]}, cv=3).fit(x, y)
    assert search.best_score_ > 0.9
    assert len(set(make_pipeline(StandardScaler(), CompetitiveLayer(3)).fit(x).predict(x))) == 3


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: Perceptron().predict(CORNERS), "call fit first"),
        (lambda: MultilayerPerceptron().predict(CORNERS), "call fit first"),
        (lambda: Perceptron().fit([0, 1], [0, 1]), "X: must have the shape"),
        (lambda: Perceptron().fit([[0], [np.nan]], [0, 1]), r"X: the value at \[1, 0\] is nan"),
        (lambda: Perceptron().fit(CORNERS, [0, 1]), "y: must hold a label for each of 4"),
        (lambda: Perceptron().fit(CORNERS, [1] * 4), "two classes"),
        (lambda: Perceptron().fit(CORNERS, [0.5, 1, 2, 3]), "not fractions"),
        (
            lambda: Perceptron().fit(CORNERS, XOR).predict([[1]]),
            "1 features, but the training samples had 2",
        ),
        (lambda: Perceptron().set_params(rate=1), "'rate' is not one of"),
        (lambda: MultilayerPerceptron(0).fit(CORNERS, XOR), "hidden: must be from 1"),
        (lambda: MultilayerPerceptron((10**5, 10**5)).fit(CORNERS, XOR), "the limit is"),
        (lambda: MultilayerPerceptron(momentum=1).fit(CORNERS, XOR), "momentum"),
        (lambda: MultilayerPerceptron(momentum=None).fit(CORNERS, XOR), "must not be None"),
        (lambda: CompetitiveLayer(5).fit(CORNERS), "units: must be from 1 to 4"),
        (lambda: CompetitiveLayer(2, metric="cosine").fit(CORNERS), "sample 0 is all zeros"),
    ],
)
def test_invalid_input_is_rejected(invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call()
