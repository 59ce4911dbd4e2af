"""Made-up tables of several sizes and shapes. Each has the target `y`, which follows its first columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Shape:
    rows: int
    numbers: int = 8
    levels: int = 12
    classes: int = 2
    words: int = 0

    def table(self) -> pd.DataFrame:
        draw = np.random.default_rng(0)
        numbers = draw.normal(size=(self.rows, self.numbers)).round(3)
        codes = draw.integers(self.levels, size=(self.rows, 3))
        score = numbers[:, 0] + numbers[:, 1] ** 2 + codes[:, 0] % 2 + draw.normal(0, 0.5, self.rows)
        numbers[draw.random(self.rows) < 0.05, -1] = np.nan
        columns = {f"x{n}": column for n, column in enumerate(numbers.T)}
        columns |= {f"kind{n}": [f"k{code}" for code in column] for n, column in enumerate(codes.T)}
        if self.words:
            drawn = draw.zipf(1.3, (self.rows, self.words)) % 20_000
            columns["note"] = [" ".join(f"word{word}" for word in row) for row in drawn]
        return pd.DataFrame(columns | {"y": [f"c{rank}" for rank in pd.qcut(score, self.classes, labels=False)]})


SHAPES = {
    "tiny": Shape(60),
    "usual": Shape(10_000),
    "large": Shape(100_000),
    "wide": Shape(2000, numbers=500),
    "classes": Shape(3000, classes=30),
    "levels": Shape(10_000, levels=2000),
    "text": Shape(2000, words=300),
}
