"""Config files, Chrome's flags and the command line, all feeding one model of the settings.

Every client that starts a daemon imports `Flags`, so this module must stay light.
"""

from collections.abc import Sequence
from typing import NamedTuple


class Flags(NamedTuple):
    """Chrome's switches on `guide serve`. A repeated switch adds to the earlier ones."""

    enable_features: Sequence[str] = ()
    disable_features: Sequence[str] = ()
    model_overrides: Sequence[str] = ()
