"""Shapley values by column and by word."""

from collections.abc import Iterable

from app.learning.explaining.explainer import Case
from app.learning.explaining.sampling import by_region, sampled_shares

MOST_WORDS = 100


def contributions(case: Case) -> dict[str, object]:
    exact, names = case.explainer.exact, case.explainer.names
    shares = exact.shares(case.row, case.output) if exact else sampled_shares(case)
    words = {names[at]: dict(_largest_first(parts.items())[:MOST_WORDS]) for at, parts in shares.words.items()}
    regions = {names[at]: by_region(case, at).tolist() for at in case.explainer.images if case.row.texts[at][0]}
    return {
        "base": shares.base,
        "contributions": dict(_largest_first(zip(names, (shares.columns + 0.0).tolist(), strict=True))),
        "output": shares.base + float(shares.columns.sum()),
        "scale": shares.scale,
        "exact": exact is not None,
        **({"words": words} if words else {}),
        **({"regions": regions} if regions else {}),
    }


def _largest_first(parts: Iterable[tuple[str, float]]) -> list[tuple[str, float]]:
    return sorted(parts, key=lambda part: -abs(part[1]))
