from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """Something that was done or seen and that the caller should know."""

    code: str
    message: str
    columns: tuple[str, ...] = ()
