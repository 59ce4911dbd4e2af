"""Parquet and Arrow."""

import pyarrow as pa
import pyarrow.parquet as pq

from app.limits import Limits
from app.tables.guards import check_bytes, check_shape, gather
from app.tables.options import ReadOptions as ReadOptions


def read_parquet(data: bytes, limits: Limits) -> pa.Table:
    parquet = pq.ParquetFile(pa.BufferReader(data))
    about = parquet.metadata
    check_shape(about.num_rows, about.num_columns, limits)
    check_bytes(sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)), limits)
    return _validated(gather(parquet.iter_batches(2**14, use_threads=False), parquet.schema_arrow, limits))


def read_arrow(data: bytes, limits: Limits) -> pa.Table:
    """A file or a stream."""
    if data.startswith(b"ARROW1"):
        file = pa.ipc.open_file(data)
        return _validated(gather(map(file.get_batch, range(file.num_record_batches)), file.schema, limits))
    stream = pa.ipc.open_stream(data)
    return _validated(gather(stream, stream.schema, limits))


def _validated(cells: pa.Table) -> pa.Table:
    cells.validate(full=True)  # Arrow's functions trust the offsets in a file.
    return cells
