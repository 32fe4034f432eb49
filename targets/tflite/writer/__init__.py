"""Writes a TFLite model again: whole, cut, or as some of its subgraphs."""
