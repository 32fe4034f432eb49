"""The names that the `delegate` setting takes."""

AUTO = "auto"
ON_THE_CPU = ("xnnpack", "none")
"""These work on every machine, so they are what all others fall back on."""
DELEGATES = (*ON_THE_CPU, "gpu", "npu", "nnapi", "external")


def names_in(setting: str) -> list[str]:
    """Those to try, in order."""
    return setting.lower().replace(",", " ").split()
