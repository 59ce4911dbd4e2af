"""One sheet with a column of percentages, as a workbook and as the CSV that it saves."""

import pytest

from app.errors import Invalid
from app.limits import Limits
from app.tables.reading import ReadOptions, read_cells
from app.tables.table import stack
from tests.support.learning import problem_of
from tests.tables.support import as_xlsx, read

RATES = [n * 7 % 40 + 0.5 for n in range(40)]
WORKBOOK = as_xlsx(data=[["rate", "y"], *([rate / 100, rate] for rate in RATES)])
CSV = ("rate,y\n" + "".join(f"{rate}%,{rate}\n" for rate in RATES)).encode()
SEMICOLONS = CSV.replace(b",", b";").replace(b".", b",")


def signature_of(content):
    return problem_of(read(content)).train.signature


def from_file(signature, content):
    cells, _ = read_cells(content, ReadOptions(), Limits(), signature.columns)
    return signature.read_columns({"rate": cells["rate"]}, len(cells)).numbers[:, 0].tolist()


def from_dataset(signature, content):
    cells = read(content).cells_for(signature.columns)
    return signature.read_columns({"rate": cells["rate"]}, len(cells)).numbers[:, 0].tolist()


@pytest.mark.parametrize("scored", [from_file, from_dataset])
@pytest.mark.parametrize("text", [CSV, SEMICOLONS], ids=["commas", "semicolons"])
def test_a_version_takes_the_scale_that_it_was_trained_on_and_not_the_other(scored, text):
    of_shares, of_percents = signature_of(WORKBOOK), signature_of(CSV)

    assert scored(of_shares, WORKBOOK) == [rate / 100 for rate in RATES]
    assert scored(of_percents, text) == RATES
    with pytest.raises(Invalid, match=r"write 12% as 0\.12"):
        scored(of_shares, text)
    with pytest.raises(Invalid, match="'rate' has only shares"):
        scored(of_percents, WORKBOOK)


def test_bare_numbers_are_taken_as_they_are():
    rows = [{"rate": 0.5}, {"rate": "1.2"}, {"rate": 12}]

    for content in (WORKBOOK, CSV):
        assert signature_of(content).read_rows(rows).numbers[:, 0].tolist() == [0.5, 1.2, 12]


def test_the_two_scales_are_not_stacked():
    assert len(stack([read(CSV), read(CSV.replace(b"%", b""))])) == 80
    with pytest.raises(Invalid, match="'rate' has only shares"):
        stack([read(WORKBOOK), read(CSV)])
