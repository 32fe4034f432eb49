"""Fuzzes the parsers that we wrote. Each must give a result or a clear error, and nothing else."""
