"""The tables, the outer split and the error on which every contestant is judged."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GroupShuffleSplit, train_test_split

OUTER_SHARE = 0.3


@dataclass(frozen=True)
class Contest:
    name: str
    target: str
    task: str
    train: pd.DataFrame
    outer: pd.DataFrame

    def error(self, predicted: ArrayLike, classes: Sequence[object] | None) -> float:
        """Log loss of probabilities in the order of `classes`, or RMSE of values."""
        actual = self.outer[self.target]
        if classes is None:
            return float(root_mean_squared_error(actual, predicted))
        position = {str(label): index for index, label in enumerate(classes)}
        return float(log_loss(actual.astype(str).map(position), predicted, labels=range(len(classes))))


def contests(folder: Path, only: Sequence[str] = ()) -> Iterator[Contest]:
    for entry in json.loads((folder / "manifest.json").read_text()):
        if entry["task"] == "sequence" or (only and entry["name"] not in only):
            continue
        target = entry["target"]
        frame = pd.read_csv(folder / entry["file"], na_values=[" ", "?"]).drop(columns=entry["drop"])
        frame = frame.dropna(subset=target)
        if "group" in entry:
            splitter = GroupShuffleSplit(1, test_size=OUTER_SHARE, random_state=0)
            train, outer = (frame.iloc[rows] for rows in next(splitter.split(frame, groups=frame[entry["group"]])))
        else:
            strata = None if entry["task"] == "regression" else frame[target]
            train, outer = train_test_split(frame, test_size=OUTER_SHARE, random_state=0, stratify=strata)
        yield Contest(entry["name"], target, entry["task"], train, outer)
