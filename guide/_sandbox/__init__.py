"""Confines the processes that parse a delivery or run a model."""
