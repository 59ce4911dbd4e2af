"""How findings and figures are told to people, in replies, the console and the terminal alike."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

HEADLINE_METRICS = (
    "span_f1",
    "token_f1",
    "exact_match",
    "f1_micro",
    "accuracy",
    "roc_auc",
    "f1",
    "log_loss",
    "r2",
    "mae",
    "rmse",
    "mape",
)


@dataclass(frozen=True)
class Notice:
    """Something that was done or seen and that the caller should know."""

    code: str
    message: str
    columns: tuple[str, ...] = ()


def columns_told(notices: Iterable[Notice], *codes: str) -> list[str]:
    """Those that notices with these codes name. For a stored version, they are the only record of what was found."""
    return [name for notice in notices if notice.code in codes for name in notice.columns]


def readable(value: float) -> str:
    """A number as people read it: four digits, or all the whole ones."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def headline(metrics: Collection[str], chosen: str) -> list[str]:
    """The metric that a version was chosen by, then the best known of its others."""
    return [chosen, *(name for name in HEADLINE_METRICS if name in metrics and name != chosen)]
