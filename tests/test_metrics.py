import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics

from affectlab.analysis.summaries import interval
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
            "macro_f1": metrics.f1_score(labels, predicted, average="macro"),
            "kappa": np.nan_to_num(metrics.cohen_kappa_score(labels, predicted)),
            "auc": np.mean(areas) if areas else 0.5,
            "loss": metrics.log_loss(labels, np.exp(outputs), labels=range(classes)),
        }
    )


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
    assert interval(values) == pytest.approx(list(stats.ttest_1samp(values, 0).confidence_interval()))
