"""Bounds on attributes that size a tensor, since a few bytes could ask for all the memory.

The runtime makes constants as it loads, and the daemon runs a model once before it serves.
"""

MOST_VALUES = 1 << 26
"""In a constant, or in one channel of a resized image."""
WIDEST_PADDING = 1 << 12
LARGEST_ENLARGEMENT = 1 << 8
"""Of one side of an image."""
