import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics

from affectlab.analysis.uncertainty import t_interval
from affectlab.target import Target
from affectlab.training.metrics import score


@pytest.mark.filterwarnings("ignore:y_pred contains classes", "ignore:A single label was found", "ignore:`y1`")
@given(st.integers(0, 10_000), st.integers(2, 7), st.integers(2, 40))
def test_classification_agrees_with_scikit_learn(seed, classes, rows):
    random = np.random.default_rng(seed)
    labels, outputs = random.integers(0, classes, rows), special.log_softmax(random.normal(size=(rows, classes)), 1)
    predicted, occurring = outputs.argmax(1), set(labels)
    areas = [metrics.roc_auc_score(labels == one, outputs[:, one]) for one in occurring if len(occurring) > 1]
    assert score(Target("classification", tuple("abcdefg"[:classes])), labels, outputs) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, predicted),
            "uar": metrics.balanced_accuracy_score(labels, predicted),
            "precision": metrics.precision_score(labels, predicted, average="macro", zero_division=0),
            "mcc": metrics.matthews_corrcoef(labels, predicted),
            "macro_f1": metrics.f1_score(labels, predicted, average="macro"),
            "kappa": np.nan_to_num(metrics.cohen_kappa_score(labels, predicted)),
            "auc": np.mean(areas) if areas else 0.5,
            "loss": metrics.log_loss(labels, np.exp(outputs), labels=range(classes)),
        }
    )


@pytest.mark.parametrize(
    ("matrix", "reported"),
    [
        ([[1362, 65, 30], [33, 3108, 11], [7, 12, 952]], [0.9717, 0.9687, 0.9671, 0.9677, 0.9514]),
        ([[405, 16, 11], [14, 946, 3], [2, 6, 272]], [0.9690, 0.9634, 0.9638, 0.9635, 0.9460]),
    ],
    ids=["train", "test"],
)
def test_neurovisions_confusion_matrices_give_its_reported_metrics(matrix, reported):
    labels, predicted = (np.repeat(axis.ravel(), np.ravel(matrix)) for axis in np.indices((3, 3)))
    scores = score(Target("classification", ("sad", "neutral", "happy")), labels, np.eye(3)[predicted] - 2)
    assert [round(scores[name], 4) for name in ("accuracy", "precision", "uar", "macro_f1", "mcc")] == reported


@given(st.integers(0, 10_000), st.integers(3, 40))
def test_regression_agrees_with_scipy_and_scikit_learn(seed, rows):
    labels, noise = np.random.default_rng(seed).normal(size=(2, rows))
    values = 0.5 * labels + noise + 1
    pcc, mse = stats.pearsonr(labels, values)[0], metrics.mean_squared_error(labels, values)
    # Lin's coefficient is one minus the squared error, as a share of what it would be without any correlation.
    ccc = 1 - mse / np.mean((labels[:, None] - values[None]) ** 2)
    assert score(Target("regression", ("v",)), labels[:, None], values[:, None]) == pytest.approx(
        {"mse": mse, "mae": metrics.mean_absolute_error(labels, values), "pcc": pcc, "ccc": ccc, "loss": mse}
    )


def test_a_constant_prediction_correlates_with_nothing():
    scores = score(Target("regression", ("v",)), np.array([[1.0], [2.0], [4.0]]), np.full((3, 1), 0.1))
    assert (scores["pcc"], scores["ccc"]) == (0, 0)


def test_the_interval_is_students():
    values = [0.61, 0.7, 0.66, 0.58]
    assert t_interval(values) == pytest.approx(list(stats.ttest_1samp(values, 0).confidence_interval()))
