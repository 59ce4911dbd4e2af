from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """Something that was done or seen and that the caller should know."""

    code: str
    message: str
    columns: tuple[str, ...] = ()


def readable(value: float) -> str:
    """A number as people read it: four digits, or all the whole ones."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
