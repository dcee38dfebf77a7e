"""`compute_metrics` with a real `Trainer` and a tiny random model."""

import sys

import pytest
import torch
import transformers

import tensormetrics as tm
from tensormetrics.huggingface import compute_metrics
from tests.processes import run_python
from tests.table import suite_values

CLASSES = 3


def tiny(kind):
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=30, hidden_size=8, num_hidden_layers=1, num_attention_heads=1,
        intermediate_size=8, num_labels=CLASSES, initializer_range=1.0,
    )  # fmt: skip
    is_tokens = kind == "tokens"
    name = "BertForTokenClassification" if is_tokens else "BertForSequenceClassification"
    ids = torch.randint(
        30, (45, CLASSES)
    )  # as many tokens as classes, so no axis gives itself away
    labels = torch.randint(CLASSES, ids.shape if is_tokens else (45,))
    labels.view(-1)[::7] = -100
    labels = (ids % 2).float() if kind == "labels" else labels
    return getattr(transformers, name)(config).eval(), ids, labels


@pytest.mark.parametrize(
    "mode", [{}, {"batch_eval_metrics": True}, {"eval_do_concat_batches": False}], ids=str
)
@pytest.mark.parametrize("kind", ["sequences", "tokens", "labels"])
def test_trainer(kind, mode, tmp_path):
    model, ids, labels = tiny(kind)
    make = tm.MultilabelMetrics if kind == "labels" else tm.MulticlassMetrics
    suite, logits = make(CLASSES, input_format="logits"), model(ids).logits
    preds = logits.movedim(-1, 1)
    expected = suite_values(suite, preds, labels, input_format="logits", ignore_index=-100)

    arguments = transformers.TrainingArguments(
        tmp_path, report_to=[], use_cpu=True, disable_tqdm=True, **mode
    )
    rows = [{"input_ids": x, "labels": y} for x, y in zip(ids, labels, strict=True)]
    trainer = transformers.Trainer(model, arguments, compute_metrics=compute_metrics(suite))
    trainer.evaluate(rows[:30])
    results = trainer.evaluate(rows)
    for key, value in expected.items():
        assert results[f"eval_{key}"] == pytest.approx(value.item(), abs=1e-3)
        assert type(results[f"eval_{key}"]) is float


def test_labels_from_preprocessing_and_wrong_shapes():
    evaluate = compute_metrics(tm.MulticlassMetrics(2, metrics=["accuracy"]))
    prediction = transformers.EvalPrediction(
        (torch.tensor([[0, 1], [1, -100]]), None), [[0, 0], [1, -100]]
    )
    evaluate(transformers.EvalPrediction(torch.tensor([1]), [0]), compute_result=False)
    evaluate.reset()
    assert evaluate(prediction) == {"accuracy": 2 / 3}
    with pytest.raises(ValueError, match="and then the classes"):
        evaluate(transformers.EvalPrediction(torch.zeros(4, 2, 5), torch.zeros(4, 5)))


def test_nothing_optional_is_imported():
    code = (
        "import sys, torchmetrics; before = set(sys.modules); import tensormetrics.huggingface; "
        "print(*{name.split('.')[0] for name in sys.modules.keys() - before})"
    )
    added = set(run_python("-c", code).split())
    assert {name for name in added if name not in sys.stdlib_module_names} == {"tensormetrics"}
