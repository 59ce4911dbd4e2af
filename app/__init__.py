"""Fitserve turns a labelled table into a versioned prediction endpoint."""
