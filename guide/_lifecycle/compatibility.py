"""What a new model owes to the callers of the one before it."""

from guide._lifecycle.records import Record
from guide._lifecycle.versions import ExecutorInfo, Origin, Version
from model_cache.errors import Refused

_TENSORS_ONLY = ("run",)


def require_text_tasks(record: Record, version: Version, profile: ExecutorInfo) -> None:
    """A text model that has lost its tokenizer is still a valid graph, but fails every caller."""
    is_chosen = version.origin is Origin.SETTING or version == record.pin
    if is_chosen or record.served(version.digest) or profile.tasks != _TENSORS_ONLY:
        return
    if record.history and (latest := record.history[0]).profile.tasks != _TENSORS_ONLY:
        raise Refused(
            f"it has no tokenizer or text metadata, so it cannot {latest.profile.tasks[0]} as "
            f"version {latest.version.name} does. Deliver it with them (see `guide model pack`), "
            f"or `guide remove {record.target}` first."
        )
