"""A row's answer depends on nothing but the row."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import Invalid
from app.inference.signature import Input, Signature
from app.tables.columns import Column, ColumnType
from tests.support.customers import FEATURES, WORDS, unlabelled
from tests.support.protocols import WAYS, by_rows

MODELS = ["churn", "tier", "spend"]
CELLS = {
    "age": st.integers(-5, 120),
    "income": st.floats(-1e6, 1e6),
    "plan": st.sampled_from(["basic", "gold", "NA", "platinum", 'a,"b"']),
    "zone": st.sampled_from(["1", "1.0", "01", "2", "x", "7"]),
    "member": st.booleans(),
    "joined": st.dates().map(str),
    "note": st.lists(st.sampled_from([*WORDS, "!", "\n"]), max_size=8).map(" ".join),
}
ROW = st.fixed_dictionaries({name: st.none() | cells for name, cells in CELLS.items()})


@pytest.mark.parametrize("model", MODELS)
@settings(derandomize=True, max_examples=15, deadline=None)
@given(
    rows=st.lists(ROW, min_size=1, max_size=4),
    order=st.permutations(FEATURES),
    others=st.sampled_from([0, 0, 3, 20, 150]),
)
def test_a_row_has_one_answer_alone_in_any_batch_in_any_order_and_through_every_protocol(
    served, model, rows, order, others
):
    alone = [by_rows(served, model, [row]) for row in rows]
    batch = [{name: row[name] for name in order} for row in [*unlabelled(others), *rows]]

    for name, way in WAYS.items():
        predictions, probabilities = way(served, model, batch)

        assert predictions[others:] == [label for (label,), _ in alone], name
        if probabilities:
            assert probabilities[others:] == [row for _, (row,) in alone], name


@pytest.mark.parametrize("way", WAYS)
def test_a_request_large_enough_for_a_helper_process_has_the_same_answers(served, way):
    rows = unlabelled(100)
    predictions, probabilities = by_rows(served, "churn", rows)

    many, many_probabilities = WAYS[way](served, "churn", rows * 120)

    assert many == predictions * 120
    assert many_probabilities in (None, probabilities * 120)


SIGNATURE = Signature(
    (
        Input(Column("number", ColumnType.NUMBER)),
        Input(Column("category", ColumnType.CATEGORY), ("1", "true", "a", "2", "0")),
        Input(Column("text", ColumnType.TEXT)),
        Input(Column("flag", ColumnType.BOOLEAN)),
        Input(Column("day", ColumnType.DATETIME)),
    )
)
ODD = [None, True, False, 0, 1, 1.0, 2, 2.0, "1", " a", "A", "", "?", "NA", "no", "2020-01-02", 1e39, 10**400, [1]]


@settings(derandomize=True, max_examples=300)
@given(st.sampled_from(SIGNATURE.names), st.lists(st.sampled_from(ODD), min_size=1, max_size=3))
def test_the_short_cuts_read_cells_as_their_column_does(name, cells):
    def outcome(read):
        try:
            values = read()
        except Invalid as error:
            return error.message
        return str(values.numbers.tolist()), values.texts[2].tolist()

    rows = [dict.fromkeys(SIGNATURE.names) | {name: cell} for cell in cells]
    tuples = {
        column: tuple(row[column] for row in rows) for column in SIGNATURE.names
    }  # Only lists take the short cut.

    assert outcome(lambda: SIGNATURE.read_rows(rows)) == outcome(lambda: SIGNATURE.read_columns(tuples, len(rows)))
    if len(set(map(type, cells))) == 1 and not isinstance(cells[0], list) and 10**400 not in cells:
        sliced = tuples | {name: pa.array([cells[-1], *cells])[1:]}
        expected, got = (outcome(lambda c=c: SIGNATURE.read_columns(c, len(rows))) for c in (tuples, sliced))
        assert got == expected
