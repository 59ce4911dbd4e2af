"""Fits features to training rows."""
