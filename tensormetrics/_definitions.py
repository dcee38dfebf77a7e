"""Each metric as a statistic and a formula, with its options checked.

The classes and the functions are both thin shells around these.
"""

from functools import partial
from typing import Any

from tensormetrics._evaluation import Definition
from tensormetrics._formulas import classes, pairs, sets
from tensormetrics._inputs.options import check_choice, check_fraction, check_zero_division
from tensormetrics._inputs.readers import MulticlassReader, MultilabelReader, ScoreReader
from tensormetrics._statistics.counts import ClassCounts, PairCounts, SetOverlaps
from tensormetrics._statistics.scores import Scores


def class_fraction(
    reader: MulticlassReader, fraction: classes.Fraction, average: str | None, zero_division: float
) -> Definition:
    check_choice(average, "average", ("auto", "binary", "macro", "micro", "weighted", None))
    if average == "auto":
        average = "binary" if reader.size == 2 else "macro"
    if average == "binary" and reader.size != 2:
        raise ValueError(
            f"average='binary' needs two classes, but there are {reader.size}. Choose 'macro', "
            "'micro', 'weighted' or None."
        )
    if average == "binary" and reader.ignored_class == 1:
        raise ValueError("average='binary' reports class 1, which `ignore_index=1` leaves out.")
    formula = partial(
        classes.averaged,
        fraction=fraction,
        average=average,
        zero_division=check_zero_division(zero_division, (0, 1)),
        ignored=reader.ignored_class,
    )
    return Definition(ClassCounts(reader), formula)


def accuracy(reader: MulticlassReader) -> Definition:
    return Definition(ClassCounts(reader), classes.accuracy)


def gmean(reader: MulticlassReader, correction: float) -> Definition:
    formula = partial(classes.gmean, correction=check_fraction(correction, "correction"))
    return Definition(ClassCounts(reader), formula, omits_absent=True)


def mcc(reader: MulticlassReader, zero_division: float) -> Definition:
    formula = partial(classes.mcc, zero_division=check_zero_division(zero_division, (0,)))
    return Definition(ClassCounts(reader), formula)


def mmcc(reader: MulticlassReader, average: str | None, zero_division: float) -> Definition:
    formula = partial(
        pairs.mmcc,
        average=check_choice(average, "average", ("macro", None)),
        zero_division=check_zero_division(zero_division, (0,)),
    )
    return Definition(PairCounts(reader), formula, omits_absent=True)


def confusion_matrix(reader: MulticlassReader, normalize: str | None) -> Definition:
    check_choice(normalize, "normalize", (None, "true", "pred", "all"))
    formula = partial(pairs.confusion_matrix, normalize=normalize)
    return Definition(PairCounts(reader), formula, is_score=False)


def auc(reader: ScoreReader, pooled: bool, average: str | None) -> Definition:
    check_choice(average, "average", ("macro", "weighted", None))
    formula = partial(pairs.ovr_auc if pooled else pairs.mauc, average=average)
    return Definition(Scores(reader, pooled), formula, omits_absent=True)


def set_ratio(reader: MultilabelReader, ratio: sets.Ratio, zero_division: Any) -> Definition:
    zero_division = check_zero_division(zero_division, ("agree", 0, 1))
    formula = partial(sets.sample_mean, ratio=ratio, zero_division=zero_division)
    return Definition(SetOverlaps(reader), formula)


def hamming_loss(reader: MultilabelReader) -> Definition:
    return Definition(SetOverlaps(reader), sets.hamming_loss)


def subset_accuracy(reader: MultilabelReader) -> Definition:
    return Definition(SetOverlaps(reader), sets.subset_accuracy)
