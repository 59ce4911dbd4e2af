"""The HTTP API and outside protocols."""
