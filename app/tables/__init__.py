"""Files to columns, column types, and what a table holds."""
