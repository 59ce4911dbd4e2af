"""Results go to standard output, and all else to standard error. Users' text can never steer the terminal."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from app.notices import headline, readable


def plain(value: object) -> str:
    if isinstance(value, float):
        return readable(value)
    text = "-" if value is None else str(value)
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def say(text: str = "") -> None:
    print(plain(text))


def note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def notices(reply: Mapping[str, Any]) -> None:
    for notice in reply["notices"]:
        unnamed = [repr(column) for column in notice["columns"] if column not in notice["message"]]
        note(f"Notice: {notice['message']}" + f" ({', '.join(unnamed[:10])})" * bool(unnamed))


def as_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def scores(metric: str, parts: Mapping[str, Mapping[str, float | None]], title: str = "") -> None:
    parts = {name: part for name, part in parts.items() if part}
    names = headline({name for part in parts.values() for name in part}, metric)
    table([title, *parts], [[name, *(part.get(name) for part in parts.values())] for name in names])


def version(card: Mapping[str, Any]) -> None:
    aliases = f" [{', '.join(card['aliases'])}]" * bool(card["aliases"])
    target = ", ".join(card["targets"] or [card["target"]])
    say(f"{card['model']} version {card['version']}{aliases}: {card['task']} of {target} by {card['algorithm']}")
    if card["params"]:
        say(", ".join(f"{name}={plain(value)}" for name, value in card["params"].items()))
    say()
    scores(card["metric"], {part: card["metrics"][part] for part in ("test", "cv", "train", "baseline")})
    for name, own in (card["targets"] or {}).items():
        say()
        scores(own["metric"], {part: own["metrics"][part] for part in ("test", "cv", "train", "baseline")}, name)
    notices(card)
