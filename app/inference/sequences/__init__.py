"""Tagging: each row is a token, and the rows of a sequence are decided together."""
