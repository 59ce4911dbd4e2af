"""Entries that no one stock estimator covers. Each puts library fits together and ends as a scorer."""
