"""Reads and writes people's files of texts, with the standard library alone.

`texts.open_texts` serves commands that take texts, and `labelled.read_labelled` those that also
need labels.
"""
