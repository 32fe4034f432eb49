"""Builds or changes a TFLite graph in memory, and packs metadata and files with it."""
