"""Values as people read them: the templates' filters."""

import json
import math
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from markupsafe import Markup, escape

from app.learning.metrics import ALL_METRICS, Scores
from app.models.base import now
from app.notices import headline, readable
from app.schemas.exploring import Exploration
from app.schemas.models import VersionOut
from app.tables.images import as_png, pixels_of

UNKNOWN = "–"
SPANS = (("day", 86_400), ("hour", 3600), ("minute", 60))
TITLES = {"r2": "R²", "f1": "F1", "qq": "Q–Q"}
INITIALS = {"auc", "mae", "mape", "mcc", "mse", "pr", "rmse", "roc"}


def number(value: float | None) -> str:
    return UNKNOWN if value is None else readable(value)


def beside(value: float | None, largest: float) -> str:
    """With the decimals that give the largest of its column three digits."""
    if value is None or not 1e-6 < abs(largest) < 1e15:
        return number(value)
    return f"{value:z,.{max(0, 2 - math.floor(math.log10(abs(largest))))}f}"


def percent(share: float | None) -> str:
    """What is not certain never reads as 0% or 100%."""
    if share is None:
        return UNKNOWN
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{round(share * 100, 1):g}%"


def cell(value: object) -> str:
    """A user's value in full, spelled as in JSON but for the quotes."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def setting(value: object) -> str:
    return number(value) if isinstance(value, float) else cell(value) or "null"


def listed(names: str | Sequence[str]) -> str:
    return names if isinstance(names, str) else ", ".join(names)


def tokens(rows: Sequence[Mapping[str, object]], name: str) -> str:
    """A column of a sequence as it is typed: with spaces between its values or, if they need it, line breaks."""
    texts = [cell(row[name]) for row in rows]
    return " ".join(texts) if all(len(text.split()) == 1 for text in texts) else "\n".join([*texts, ""])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def when(moment: datetime) -> Markup:
    seconds = (now() - moment).total_seconds()
    span = next((counted(round(abs(seconds) / size), unit) for unit, size in SPANS if abs(seconds) >= size), None)
    words = "just now" if span is None else f"{span} ago" if seconds > 0 else f"in {span}"
    return Markup('<time datetime="{}" title="{:%Y-%m-%d %H:%M} UTC">{}</time>').format(
        moment.isoformat(), moment, words
    )


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {seconds % 60 // 1:.0f} s"


def heading(name: str) -> str:
    """Of one of our own names, such as a metric's."""
    words = " ".join(TITLES.get(word, word.upper() if word in INITIALS else word) for word in name.split("_"))
    return words[:1].upper() + words[1:]


def prose(message: str) -> Markup:
    """What a message has in backticks is set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def measured(version: VersionOut) -> Scores:
    """The most honest scores that a version has."""
    return version.metrics.test or version.metrics.cv


def gist(found: Exploration) -> str:
    if found.rule_count is not None:
        return f"{counted(found.rule_count, 'rule')} in {counted(found.baskets or 0, 'basket')}"
    rows = counted(found.rows, "row")
    if found.outlier_count is not None:
        return f"{counted(found.outlier_count, 'outlier')} in {rows}"
    return f"{counted(len(found.clusters), 'cluster')} in {rows}" if found.clusters else f"A map of {rows}"


def direction(metric: str) -> str:
    return "higher is better" if ALL_METRICS[metric].higher_is_better else "lower is better"


def picture(file: str, shape: tuple[int, ...]) -> str:
    """An image that has passed its checks, as models see it: the source of an `img`."""
    return f"data:image/png;base64,{as_png(pixels_of(file, sys.maxsize, shape), shape)}"


FILTERS: dict[str, Callable[..., object]] = {
    "beside": beside,
    "cell": cell,
    "counted": counted,
    "direction": direction,
    "duration": duration,
    "gist": gist,
    "heading": heading,
    "headline": headline,
    "json": json.dumps,
    "listed": listed,
    "measured": measured,
    "number": number,
    "percent": percent,
    "picture": picture,
    "prose": prose,
    "setting": setting,
    "tokens": tokens,
    "when": when,
}
