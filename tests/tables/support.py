import io
import json
import zipfile
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.errors import FitserveError
from app.limits import Limits
from app.tables.options import ReadOptions
from app.tables.reading import read_table


def read(content, limits=None, **options):
    """From bytes, or from text in which " / " is a line break."""
    data = content if isinstance(content, bytes) else content.replace(" / ", "\n").encode()
    return read_table(data, ReadOptions(**options), limits or Limits())


def refusal(content, limits=None, **options):
    with pytest.raises(FitserveError) as caught:
        read(content, limits, **options)
    return caught.value


def column_of(cells, **options):
    """The type and the shown values of one column of text."""
    table = read(json.dumps([{"c": cell} for cell in cells]).encode(), **options)
    return table.columns[0].type, [row["c"] for row in table.rows()]


def codes(table):
    return [notice.code for notice in table.notices]


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def as_zip(members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return written(write)


def as_parquet(table):
    return written(lambda file: pq.write_table(table, file))


def as_arrow(table, new=pa.ipc.new_stream):
    def write(file):
        with new(file, table.schema) as writer:
            writer.write_table(table)

    return written(write)


def as_xlsx(**sheets):
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


def as_xls(rows):
    import xlwt

    book = xlwt.Workbook()
    sheet, dated = book.add_sheet("data"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for number, row in enumerate(rows):
        for position, cell in enumerate(row):
            sheet.write(number, position, cell, dated if isinstance(cell, date) else xlwt.Style.default_style)
    return written(book.save)


def as_ods(rows):
    import pandas as pd

    frame = pd.DataFrame(rows, dtype=object)
    return written(lambda file: frame.to_excel(file, engine="odf", header=False, index=False))
