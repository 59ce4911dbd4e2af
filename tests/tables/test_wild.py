import json

import pandas as pd
import pytest

from tests.tables.support import read

CHECKS = {
    "mean": lambda cells, check: cells.mean() == pytest.approx(check["value"], abs=1e-6),
    "missing": lambda cells, check: cells.isna().sum() == check["value"],
    "count": lambda cells, check: (cells == check["equals"]).sum() == check["value"],
    "count_containing": lambda cells, check: cells.str.contains(check["contains"]).sum() == check["value"],
    "date_range": lambda cells, check: (cells.min(), cells.max()) == (check["min"], check["max"]),
}


def name_of(column):
    return column if isinstance(column, str) else f"column_{column + 1}"


def test_public_files_give_the_values_in_their_manifest(shared):
    for entry in json.loads((shared / "wild" / "manifest.json").read_text()):
        file, expected = entry["file"], entry["expected"]
        table = read((shared / "wild" / file).read_bytes())
        frame = pd.DataFrame(table.rows())
        numbers = {column.name for column in table.columns if column.type == "number"}

        assert frame.shape == (expected["rows"], expected["columns"]), file
        assert numbers == {*map(name_of, expected["numeric_columns"]), *expected["empty_columns"]}, file
        for check in expected["checks"]:
            assert CHECKS[check["kind"]](frame[name_of(check["column"])], check), (file, check)
