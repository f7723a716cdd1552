"""The one reader for tables as people save or type them, and the one writer."""

from geosm.io.tables.reading import read_table, table_from_frame
from geosm.io.tables.table import Table
from geosm.io.tables.writing import write_table

__all__ = ["Table", "read_table", "table_from_frame", "write_table"]
