"""Measures models on labelled examples, in workers of its own."""
