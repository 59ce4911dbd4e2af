"""Measurements past a limit, such as `<0.5`, among numbers."""

import pytest

from app.errors import Invalid
from app.tables.table import stack
from tests.tables.support import codes, column_of, read

NUMBERS = list(range(1, 90))


def levels(*cells, **options):
    return read(" / ".join(f"{cell};x" for cell in ("level", *cells, *NUMBERS)), **options)


@pytest.mark.parametrize(("cell", "number"), [("<0.5", 0.5), (">= 90", 90), ("≤-2", -2), ("90+", 90), (">$1.5", 1.5)])
def test_a_bound_is_its_number(cell, number):
    assert column_of([*[cell] * 30, *map(str, NUMBERS)]) == ("number", [*[number] * 30, *NUMBERS])


def test_a_bound_follows_the_decimal_mark_and_a_word_beside_it_is_still_missing():
    table = levels("<0,5", "tbd", "1,25")

    assert [row["level"] for row in table.rows()[:3]] == [0.5, None, 1.25]
    assert {"bound_cells", "stray_cells"} <= set(codes(table))


def test_a_few_levels_with_an_open_end_are_categories():
    assert column_of(["1", "2", "3+"] * 20)[0] == "category"


def test_later_cells_may_have_the_bounds_that_training_had_and_no_others():
    column = stack([levels("<1"), levels(">90")]).column("level")

    assert column.read_numbers(["<1", ">90"]).tolist() == [1, 90]
    with pytest.raises(Invalid, match="not a number"):
        column.read_numbers(["<50"])
