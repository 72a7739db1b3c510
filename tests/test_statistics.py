"""The statistics against SciPy, statsmodels and scikit-learn, and against planted effects."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from sklearn import metrics
from statsmodels.stats.multitest import multipletests

from affectlab import InputError
from affectlab.analysis.comparison import Contender, compare_all, holm
from affectlab.analysis.groups import bootstrap, group_scores
from affectlab.analysis.outcomes import Outcomes
from affectlab.analysis.tallies import tallies
from affectlab.analysis.uncertainty import range_of, t_interval
from affectlab.training.metrics import score
from simulation import CLASSES, WORLDS, World, contenders, rates


def drawn(gains=(0.5, 0), seed=0, **world):
    return World(**world).draw(np.random.default_rng(seed), gains)


def compared(tables, metric=None, protocol=""):
    return compare_all(contenders(tables, protocol), metric)[0]


def replaced(table, name, values):
    return table.set_column(table.column_names.index(name), name, pa.array(values, table[name].type))


def accuracy_by(table, *columns):
    frame = table.to_pandas()
    return (frame.label == frame.prediction).groupby([frame[name] for name in columns]).mean()


@pytest.mark.parametrize("metric", ["accuracy", "mse"])
def test_sums_over_groups_give_the_scores_of_training(metric):
    (table,) = drawn([0], metric=metric, unequal=1)
    if metric == "accuracy":  # with ties, for AUC
        for at, name in enumerate(CLASSES):
            chosen = np.array(table["prediction"].to_pylist()) == name
            table = replaced(table, f"p_{name}", table[f"p_{name}"].to_numpy().round(1) + 0.01 + chosen / (at + 2))
    outcomes = Outcomes.of(table)
    classifies = outcomes.target.classifies
    outputs = np.log([outcomes.numbers(f"p_{name}")[0] for name in CLASSES]).T if classifies else outcomes.predicted[0]
    found = {}
    for tally in tallies(outcomes, outcomes.target.metrics, outcomes.units.of_row, np.ones(len(outcomes))):
        found |= {name: value.item() for name, value in tally.score(tally.sums.sum(1)).items()}
    assert found == pytest.approx(score(outcomes.target, outcomes.labels, outputs))


def test_each_groups_score_is_its_mean_over_seeds():
    (table,) = drawn([0], seeds=3, unequal=1, folds=4)
    found = group_scores(Outcomes.of(table))
    assert {name: its["accuracy"] for name, its in found.items()} == pytest.approx(dict(accuracy_by(table, "group")))
    assert 3 * sum(its["samples"] for its in found.values()) == len(table)


@pytest.mark.parametrize("named", [True, False], ids=["groups", "recordings"])
def test_a_mean_over_rows_gets_the_paired_t_test_of_the_groups_scores(named):
    first, second = (accuracy_by(table, "group") for table in drawn(unequal=1))
    tables = drawn(unequal=1, named=named)
    result = compared([tables[0], tables[1].take(np.random.default_rng(0).permutation(len(tables[1])))])
    expected = stats.ttest_rel(first, second)
    assert (result["unit"], result["units"]) == ("group" if named else "recording", 20)
    assert result["p_value"] == pytest.approx(expected.pvalue)
    assert result["interval"] == pytest.approx(list(expected.confidence_interval()))
    assert result["effect_size"] == pytest.approx((first - second).mean() / (first - second).std())
    assert result["verdict"].startswith("A is better than B") and "one seed" in result["verdict"]


def test_without_groups_or_windows_each_sample_counts():
    tables = [replaced(one, "id", map(str, range(len(one)))) for one in drawn(named=False, metric="mse", groups=60)]
    errors = [(one["label"].to_numpy() - one["prediction"].to_numpy()) ** 2 for one in tables]
    result = compared(tables)
    assert (result["unit"], result["units"], result["metric"], result["better"]) == ("sample", 2400, "mse", "A")
    assert result["interval"] == pytest.approx(list(stats.ttest_rel(*errors).confidence_interval()))


@pytest.mark.parametrize(
    ("metric", "scorer", "tolerance"),
    [
        ("uar", lambda rows, **w: metrics.balanced_accuracy_score(rows.label, rows.prediction, **w), 1e-6),
        ("mcc", lambda rows, **w: metrics.matthews_corrcoef(rows.label, rows.prediction, **w), 1e-6),
        (
            "auc",
            lambda rows, **w: metrics.roc_auc_score(rows.label, rows.filter(like="p_"), multi_class="ovr", **w),
            0.05,
        ),
    ],
)
def test_another_metric_gets_the_jackknife_over_groups(metric, scorer, tolerance):
    tables = drawn(groups=12, unequal=0.5)
    frames = [table.to_pandas() for table in tables]

    def gap(without):
        kept = [frame[frame.group != without] for frame in frames]
        return np.subtract(*(scorer(one, sample_weight=1 / one.groupby("group").id.transform("size")) for one in kept))

    error = np.std([gap(f"s{number}") for number in range(12)]) * 11**0.5
    result = compared(tables, metric)
    assert result["difference"] == pytest.approx(gap(None))
    assert np.ptp(result["interval"]) == pytest.approx(2 * stats.t.ppf(0.975, 11) * error, rel=tolerance)


def test_the_papers_test_over_seeds_stands_beside_it():
    tables = drawn(seeds=5, seed_noise=0.2)
    expected = stats.ttest_rel(*(accuracy_by(table, "seed") for table in tables))
    found = compared(tables)["seed_test"]
    assert (found["t"], found["p_value"]) == pytest.approx((expected.statistic, expected.pvalue))
    over_groups = stats.ttest_rel(*(accuracy_by(table, "group") for table in tables))
    assert compared(tables)["group_test"]["p_value"] == pytest.approx(over_groups.pvalue)
    uneven = compared([tables[0], tables[1].slice(0, 800).drop_columns(["seed", "fold"])])
    assert (uneven["seeds"], uneven["seed_test"]) == ([5, 1], None)


def test_a_lucky_seed_is_not_taken_for_a_gain():
    result = compared(drawn([0, 0], seed=1, groups=100, seeds=3, seed_noise=0.5))
    assert result["group_test"]["p_value"] < 0.001 and not result["significant"]
    assert "luck of training" in result["verdict"]


def test_several_comparisons_get_holms_correction():
    results = compare_all(contenders(drawn([0.4, 0, 0.2, 0.4])))
    plain = [result["p_uncorrected"] for result in results]
    assert [result["p_value"] for result in results] == pytest.approx(multipletests(plain, method="holm")[1])
    assert "Holm" in results[0]["verdict"]
    assert holm([0.04, 0.9, 0.04, 0.6]) == pytest.approx(multipletests([0.04, 0.9, 0.04, 0.6], method="holm")[1])


@pytest.mark.parametrize("groups", [1, 4])
def test_with_too_few_groups_it_says_so(groups):
    result = compared(drawn([3, 0], groups=groups))
    assert "too few groups" in result["verdict"]
    assert (result["significant"], result["better"], result["p_value"] is None) == (False, None, groups == 1)


def test_a_run_does_not_differ_from_itself():
    result = compared(drawn([0], seeds=2) * 2, "macro_f1")
    assert (result["difference"], result["interval"], result["p_value"]) == (0, [0, 0], 1)
    assert "same answers" in result["verdict"]


def test_a_leak_is_named_in_the_verdict():
    protocol = "random samples; subjects are shared between training and evaluation; synthetic data"
    verdict = compared(drawn(), protocol=protocol)["verdict"]
    assert "subjects are shared between training and evaluation" in verdict and "synthetic" in verdict


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda one: one.slice(1), r"800 and 799 rows, of which 799 are in both \(s0@0 is not\)"),
        (lambda one: replaced(one, "label", one["prediction"].to_pylist()), "the label is not the same in"),
        (lambda one: replaced(one, "group", ["x"] * len(one)), "the group is not the same in 800"),
        (lambda one: drawn(metric="mse")[0], "one is classification and the other regression"),
    ],
)
def test_test_sets_that_differ_are_refused_with_the_cause(change, cause):
    first, second = drawn()
    with pytest.raises(InputError, match=cause):
        compare_all([Contender("A", first), Contender("B", change(second))])


def test_the_bootstrap_agrees_with_scipys_over_many_groups():
    (table,) = drawn([0], groups=200, rows=10)
    expected = stats.bootstrap([accuracy_by(table, "group")], np.mean, rng=0).confidence_interval
    assert bootstrap(Outcomes.of(table))["intervals"]["accuracy"] == pytest.approx(list(expected), abs=0.003)


@pytest.mark.parametrize(("gain", "metric"), [(2.5, "accuracy"), (30, "accuracy"), (4, "mse")])
def test_no_interval_leaves_its_metrics_range(gain, metric):
    for name, (low, high) in bootstrap(Outcomes.of(drawn([gain], groups=3, metric=metric)[0]))["intervals"].items():
        assert range_of(name)[0] <= low <= high <= range_of(name)[1]
        assert low < high or name == "loss"
    assert t_interval([1, 1, 0.95], "accuracy")[1] == 1


@pytest.mark.parametrize(
    "world",
    ["5 groups", "20 unequal groups", "5 noisy seeds", "5 noisy folds, 3 seeds", "macro F1, 8 groups", "CCC"],
)
def test_equal_models_differ_in_one_case_of_twenty_and_intervals_cover(world):
    found = rates(WORLDS[world], 400)
    assert 0.02 <= found["false alarms"] <= 0.08
    assert 0.92 <= found["difference covered"] <= 0.98
    assert 0.91 <= found["score covered"] <= 0.985
    assert found["found"] > 2 * found["false alarms"]
