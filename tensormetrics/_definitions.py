"""Each metric as a statistic and a formula, with its options checked.

The classes and the functions are both thin shells around these.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from tensormetrics._evaluation import Definition
from tensormetrics._formulas import classes, pairs, sets
from tensormetrics._inputs.options import (
    InputFormat,
    Threshold,
    check_choice,
    check_fraction,
    check_zero_division,
)
from tensormetrics._inputs.readers import MulticlassReader, MultilabelReader, Reader, ScoreReader
from tensormetrics._statistics.bins import BinCounts
from tensormetrics._statistics.counts import ClassCounts, LabelCounts, PairCounts, SetOverlaps
from tensormetrics._statistics.scores import Scores

FRACTIONS = {"precision": classes.precision, "recall": classes.recall, "f1": classes.f1}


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


def by_class(reader: Any, key: str, zero_division: float | str) -> Definition:
    """Return the vector of each class's, or each label's, precision, recall or F1."""
    filling = 0.0 if isinstance(zero_division, str) else zero_division
    definition = class_fraction(reader, FRACTIONS[key], None, filling)
    has_labels = isinstance(reader, MultilabelReader)
    return definition._replace(statistic=LabelCounts(reader)) if has_labels else definition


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


def auc(reader: ScoreReader, pooled: bool, average: str | None, bins: int | None) -> Definition:
    check_choice(average, "average", ("macro", "weighted", None))
    formula = partial(pairs.ovr_auc if pooled else pairs.mauc, average=average)
    statistic = Scores(reader, pooled) if bins is None else BinCounts(reader, pooled, bins)
    return Definition(statistic, formula, omits_absent=True)


def set_ratio(reader: MultilabelReader, ratio: sets.Ratio, zero_division: Any) -> Definition:
    zero_division = check_zero_division(zero_division, ("agree", 0, 1))
    fraction = partial(sets.filled_ratio, ratio=ratio, zero_division=zero_division)
    return Definition(SetOverlaps(reader), sets.SampleMean(fraction))


def hamming_loss(reader: MultilabelReader) -> Definition:
    return Definition(SetOverlaps(reader), sets.SampleMean(sets.hamming_loss))


def subset_accuracy(reader: MultilabelReader) -> Definition:
    return Definition(SetOverlaps(reader), sets.SampleMean(sets.subset_accuracy))


# For each metric's key: how its input is read, and what defines it given that reader.
BY_KEY: dict[str, tuple[type[Reader], Callable[..., Definition]]] = {
    **{
        key: (MulticlassReader, partial(class_fraction, fraction=f)) for key, f in FRACTIONS.items()
    },
    "accuracy": (MulticlassReader, accuracy),
    "gmean": (MulticlassReader, gmean),
    "mcc": (MulticlassReader, mcc),
    "mmcc": (MulticlassReader, mmcc),
    "confusion_matrix": (MulticlassReader, confusion_matrix),
    "mauc": (ScoreReader, partial(auc, pooled=False)),
    "ovr_auc": (ScoreReader, partial(auc, pooled=True)),
    "hamming_loss": (MultilabelReader, hamming_loss),
    "subset_accuracy": (MultilabelReader, subset_accuracy),
    "sample_jaccard": (MultilabelReader, partial(set_ratio, ratio=sets.jaccard)),
    "sample_precision": (MultilabelReader, partial(set_ratio, ratio=sets.precision)),
    "sample_recall": (MultilabelReader, partial(set_ratio, ratio=sets.recall)),
    "sample_f1": (MultilabelReader, partial(set_ratio, ratio=sets.f1)),
}


def by_key(
    key: str,
    size: int,
    device: torch.device,
    input_format: InputFormat,
    ignore_index: int | None,
    threshold: Threshold = None,
    **options: Any,
) -> Definition:
    kind, define = BY_KEY[key]
    return define(kind(size, input_format, ignore_index, threshold, device), **options)
