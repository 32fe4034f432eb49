"""Benchmarks and generators. Not installed: run them as `python -m tools.NAME`."""
