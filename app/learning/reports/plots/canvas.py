"""The look that all plots share, and the way from a drawing to SVG."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, ScalarFormatter

from app.notices import readable

# Paul Tol's and Okabe and Ito's colours, which stay distinct under colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933", "#332288", "#777777")
BLUE, ORANGE = PALETTE[:2]
INK, GREY, FAINT = "#1f2933", "#7b8794", "#e4e7eb"


def svg(draw: Callable[[Axes], None]) -> bytes:
    with mpl.rc_context(), warnings.catch_warnings():
        _set_style()
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text, not ours.
        figure = Figure(figsize=(6.8, 4.6), layout="constrained")
        draw(figure.add_subplot())
        for axes in figure.axes:
            _shorten_large_ticks(axes)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
        return buffer.getvalue()


def text(value: object, longest: int = 32) -> str:
    """A user's name or label as one short line, without the control characters that XML forbids."""
    shown = str(value).lower() if isinstance(value, bool) else "(missing)" if value is None else str(value)
    line = "".join(character if character.isprintable() else " " for character in shown[: longest + 1])
    return line if len(line) <= longest else line[: longest - 1] + "…"


def colour(position: int) -> str:
    return PALETTE[position % len(PALETTE)]


def label(axes: Axes, title: str, x: str = "", y: str = "") -> None:
    axes.set(title=title, xlabel=x, ylabel=y)


def legend(axes: Axes, title: str | None = None) -> None:
    """Beside the plot, where it hides nothing. Left to itself, matplotlib drops labels that start with `_`."""
    drawn: list[Any] = [*axes.lines, *axes.containers]
    named = [item for item in drawn if not re.fullmatch(r"_(child|container)\d+", item.get_label())]
    labels = [str(item.get_label()) for item in named]
    axes.legend(named, labels, title=title, loc="upper left", bbox_to_anchor=(1, 1), alignment="left")


def name_ticks(axes: Axes, names: Iterable[object], at: Sequence[float] | None = None) -> None:
    labels = [text(name, 18) for name in names]
    crowded = len(labels) * max(map(len, labels), default=0) > 56
    axes.set_xticks(
        at or range(len(labels)), labels, rotation=40 if crowded else 0, ha="right" if crowded else "center"
    )


def log_x(axes: Axes) -> None:
    """The usual labels of a log axis are mathematical text, which is turned off."""
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: readable(value)))
    axes.xaxis.set_minor_formatter(FuncFormatter(lambda value, _: ""))


def set_height(axes: Axes, inches: float, width: float = 6.8) -> None:
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_size_inches(width, inches)


def _shorten_large_ticks(axes: Axes) -> None:
    for axis, (low, high) in (axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim()):
        if isinstance(axis.get_major_formatter(), ScalarFormatter) and high - low > max(1e5, abs(high) / 1000):
            axis.set_major_formatter(EngFormatter(sep=""))


def _set_style() -> None:
    mpl.rc("text", parse_math=False, color=INK)
    mpl.rc("svg", fonttype="none", hashsalt="fitserve")
    mpl.rc("font", size=9.5, **{"sans-serif": ["DejaVu Sans", "Verdana", "sans-serif"]})
    mpl.rc("axes", edgecolor=GREY, labelcolor=INK, grid=True, axisbelow=True, prop_cycle=cycler(color=PALETTE))
    mpl.rc("axes", titlelocation="left", titlesize=11.5, titleweight="bold", titlepad=10)
    mpl.rc("axes.spines", top=False, right=False)
    mpl.rc("axes.formatter", useoffset=False, limits=(-5, 8))
    mpl.rc("grid", color=FAINT)
    mpl.rc("xtick", color=GREY, labelcolor=INK)
    mpl.rc("ytick", color=GREY, labelcolor=INK)
    mpl.rc("legend", frameon=False)
    mpl.rc("lines", linewidth=1.8, markersize=5)
