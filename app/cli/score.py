"""`fitserve score`: an exported bundle and a file to predictions, with no server and no database."""

import sys
from collections.abc import Sequence
from pathlib import Path

from app.errors import Invalid, unknown_column
from app.inference.joint import open_bundle
from app.limits import Limits
from app.schemas.predictions import FileOptions
from app.services.loaded import Served
from app.services.predictions import predict
from app.services.protocols.exchange import validated
from app.services.raw_rows import Rows
from app.services.snapshot import VersionRef
from app.tables.reading import read_cells
from app.tables.writing import MEDIA_TYPES, Format, to_bytes

FORMATS: dict[str, Format] = {f".{format}": format for format in MEDIA_TYPES}


def score(
    bundle: Path, file: Path, output: Path | None, keep: Sequence[str], asked: dict[str, object], limits: Limits
) -> None:
    """`asked` holds the options that `/predict` takes with a file."""
    options, format = validated(FileOptions, {"model": "bundle", **asked}), _format(output, (bundle, file))
    served = Served(VersionRef("", options.model, 0, 0), open_bundle(bundle.read_bytes()), 0, 0)
    rows = Rows.of_table(*read_cells(file, options.reading, limits, served.bundle.signature.columns))
    for name in keep:
        if name not in rows.by_column:
            raise unknown_column(name, rows.by_column)
    answer = predict(served, rows, options)
    content = to_bytes(answer.table({name: rows.by_column[name] for name in keep}), format)
    for notice in answer.notices:
        print(f"Notice: {notice.message}", *map(repr, notice.columns), file=sys.stderr)
    if output is None:
        sys.stdout.buffer.write(content)
    else:
        output.write_bytes(content)


def _format(output: Path | None, inputs: Sequence[Path]) -> Format:
    if output is None:
        return "csv"
    if output.suffix.lower() not in FORMATS:
        raise Invalid("bad_option", f"The output's name must end with one of {', '.join(FORMATS)}.")
    if not output.parent.is_dir():
        raise Invalid("bad_option", f"There is no folder {output.parent} to write to.")
    if output.exists() and any(map(output.samefile, inputs)):
        raise Invalid("bad_option", f"Writing to {output} would destroy the input. Choose another name.")
    return FORMATS[output.suffix.lower()]
