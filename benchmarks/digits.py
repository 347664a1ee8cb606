"""scikit-learn's digits (Alpaydin and Kaynak, UCI), classified from static features."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from timing import header, row

import qrecall as qr

SEEDS = range(5)


def ridge():
    return RidgeClassifierCV(10.0 ** np.arange(-6, 3, 0.5))


def contestants(width):
    """Each one's name, its models, and the settings to choose from."""

    def read_out(features):
        return Pipeline([("features", features), ("readout", ridge())])

    yield "ridge on the pixels", [ridge()], {}
    logistic = LogisticRegression(max_iter=5000)
    yield "logistic regression on the pixels", [logistic], {"alpha": np.geomspace(10, 0.001, 9)}
    fourier = [read_out(RBFSampler(n_components=width, random_state=seed)) for seed in SEEDS]
    yield "random Fourier features", fourier, {"features__gamma": np.geomspace(0.003, 0.3, 6)}
    quantum = [read_out(qr.StaticTransformer(seed=seed)) for seed in SEEDS]
    yield "StaticTransformer", quantum, {"features__span": [0.15, 0.3, 0.45, 0.6, 0.75, 0.9]}


def main():
    X, y = load_digits(return_X_y=True)
    train, test, labels, answers = train_test_split(
        X / 16, y, test_size=0.25, stratify=y, random_state=0
    )
    width = len(qr.StaticTransformer().fit(train).get_feature_names_out())
    print(f"{len(train):,} images to tune and train, {len(test)} to test; {width} features.\n")
    header("Model", "Cross-validation", "Test accuracy", "Range over seeds")
    for name, models, grid in contestants(width):
        searches = [GridSearchCV(model, grid, cv=5).fit(train, labels) for model in models]
        tuned = np.mean([search.best_score_ for search in searches])
        scores = np.array([search.score(test, answers) for search in searches])
        spread = f"{scores.min():.1%} to {scores.max():.1%}" if len(scores) > 1 else ""
        row(name, f"{tuned:.1%}", f"{scores.mean():.1%}", spread)
