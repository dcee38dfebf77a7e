"""The saved form of a state: a header and one tensor for each field."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tensormetrics._statistics.base import State, Statistic

FORMAT_VERSION = 1


def keys(statistic: Statistic) -> tuple[str, ...]:
    return "header", *statistic.fields


def take_entries(statistic: Statistic, state_dict: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Remove one saved state from `state_dict`, and return it."""
    found = [key for key in keys(statistic) if prefix + key in state_dict]
    return {key: state_dict.pop(prefix + key) for key in found}


def save(statistic: Statistic, state: State) -> dict[str, Tensor]:
    # JSON held as bytes, because many tools expect nothing but tensors in a state dict.
    text = json.dumps({"format": FORMAT_VERSION, **statistic.settings()})
    header = torch.tensor(list(text.encode()), dtype=torch.uint8, device="cpu")
    return dict(zip(keys(statistic), [header, *statistic.pack(state)], strict=True))


def load(statistic: Statistic, saved: Mapping[str, Any]) -> State:
    try:
        header = dict(json.loads(bytes(saved["header"].tolist())))
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise ValueError("The state has no readable header.") from error
    version = header.pop("format", None)
    if version != FORMAT_VERSION:
        raise ValueError(
            f"The state has format {version}, but this release reads format {FORMAT_VERSION}. "
            "Upgrade tensormetrics."
        )
    check_same_settings(statistic, header)
    if missing := [field for field in statistic.fields if field not in saved]:
        raise ValueError(f"The state lacks {', '.join(missing)}.")
    return statistic.unpack([saved[field] for field in statistic.fields])


def check_same_settings(statistic: Statistic, theirs: Mapping[str, Any]) -> None:
    ours = statistic.settings()
    differences = [
        f"{name}={theirs.get(name)!r} instead of {ours.get(name)!r}"
        for name in {**ours, **theirs}
        if json.dumps(theirs.get(name)) != json.dumps(ours.get(name))
    ]
    if differences:
        raise ValueError(f"The state was made with other settings: {'; '.join(differences)}.")
