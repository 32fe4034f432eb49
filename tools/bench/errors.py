class CannotMeasure(Exception):
    """A section cannot give true figures. The message names the cause and the way out."""
