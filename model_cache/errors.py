"""Why a delivery did not become a snapshot. Messages name the cause and the way out."""


class Refused(Exception):
    """These bytes will never do."""


class Incomplete(Exception):
    """Part of the delivery has yet to arrive."""


class StillChanging(Exception):
    """The delivery was written to while it was being read."""


class SnapshotLost(Exception):
    """A snapshot is missing or damaged, and must be made again from its delivery."""
