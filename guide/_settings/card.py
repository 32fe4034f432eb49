"""`guide.toml`: what a model's own files don't say, and examples that it must get right."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from guide._settings.toml_file import TomlError, TomlFile
from guide._wording import did_you_mean
from model_cache.intake import CARD

_MAX_BYTES = 16 << 20


class _Table(BaseModel):
    # Labels are often numbers, and people leave the quotes off. A misspelt key is an error here,
    # since it would silently switch off a check.
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid", defer_build=True)


class Check(_Table):
    text: Annotated[str, Field(min_length=1)]
    label: str


class Card(_Table):
    labels: list[str] | None = None
    check: list[Check] = []


def read_card(folder: Path) -> Card:
    """Raises TomlError. A model without a card has an empty one."""
    path = folder / CARD
    if not path.is_file():
        return Card()
    if path.stat().st_size > _MAX_BYTES:
        raise TomlError(f"{CARD} is over {_MAX_BYTES >> 20} MiB. Keep a few checks only.")
    file = TomlFile(CARD, path.read_bytes())
    try:
        return Card.model_validate(file.values)
    except ValidationError as error:
        for detail in error.errors():
            if detail["type"] == "extra_forbidden":
                key = str(detail["loc"][-1])
                known = Check.model_fields if len(detail["loc"]) > 1 else Card.model_fields
                advice = did_you_mean(key, known) or f" The keys are {' and '.join(known)}."
                place = file.place_of(detail["loc"])
                raise TomlError(f"{place}: {key} is not a known key here.{advice}") from None
        raise file.invalid((), error) from None
