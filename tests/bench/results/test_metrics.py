import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from faultgraph.bench import evaluate
from faultgraph.bench.errors import UsageError


@given(seed=st.integers(0, 10_000), classes=st.integers(2, 6), extra=st.integers(0, 60))
def test_measures_agree_with_scikit_learn(seed, classes, extra):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), rng.integers(classes, size=extra)])
    probabilities = rng.dirichlet(np.ones(classes), len(labels))
    scores, predicted = evaluate(labels, probabilities), probabilities.argmax(1)
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(labels, predicted))
    assert scores.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(labels, predicted))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(labels, predicted, average="macro"))
    np.testing.assert_allclose(scores.recall, metrics.recall_score(labels, predicted, average=None))
    np.testing.assert_array_equal(scores.confusion, metrics.confusion_matrix(labels, predicted))


@given(seed=st.integers(0, 10_000), classes=st.integers(2, 6), absent=st.integers(0, 2))
def test_auroc_agrees_with_scikit_learn_with_ties_and_absent_classes(seed, classes, absent):
    rng = np.random.default_rng(seed)
    tested = rng.permutation(classes + absent)[:classes]
    labels = np.concatenate([tested, rng.choice(tested, 30)])
    probabilities = rng.multinomial(8, np.full(classes + absent, 1 / (classes + absent)), len(labels)) / 8
    expected = np.mean([metrics.roc_auc_score(labels == c, probabilities[:, c]) for c in tested])
    if classes > 2 and not absent:
        assert expected == pytest.approx(metrics.roc_auc_score(labels, probabilities, multi_class="ovr"))
    assert evaluate(labels, probabilities).auroc == pytest.approx(expected)


def test_one_tested_class_has_no_auroc():
    assert np.isnan(evaluate([1, 1], [[0.2, 0.8], [0.6, 0.4]]).auroc)


def test_a_constant_prediction_is_exposed():
    scores = evaluate([0] * 83 + [1] * 17, [[0.9, 0.1]] * 100)
    assert (scores.accuracy, scores.balanced_accuracy, scores.majority_baseline) == (0.83, 0.5, 0.83)


def test_calibration_error_does_not_let_bins_cancel():
    # Half are right at confidence 0.9, and all at 0.6.
    scores = evaluate([0, 1, 0, 0], [[0.9, 0.1], [0.9, 0.1], [0.6, 0.4], [0.6, 0.4]])
    assert scores.calibration_error == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("labels", "probabilities", "message"),
    [
        ([0, 1], [0, 1], r"probabilities \[samples, classes\]"),
        ([0, 2], [[1, 0], [0, 1]], "from 0 to 1"),
        ([0], [[3.0, -1.0]], "softmax"),
        ([0], [[np.nan, 1.0]], "finite"),
    ],
)
def test_bad_predictions_are_refused(labels, probabilities, message):
    with pytest.raises(UsageError, match=message):
        evaluate(labels, probabilities)
