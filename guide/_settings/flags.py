"""Chrome's switches on `guide serve`. This module is light, so that any client may import it."""

from collections.abc import Sequence
from typing import NamedTuple


class Flags(NamedTuple):
    """A repeated switch adds to the earlier ones."""

    enable_features: Sequence[str] = ()
    disable_features: Sequence[str] = ()
    model_overrides: Sequence[str] = ()
