"""Splits, algorithms, search and metrics: values in, values out."""
