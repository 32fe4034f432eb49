"""How large a delivery may be."""

from dataclasses import dataclass

from model_cache.errors import Refused

MAX_DEPTH = 32
"""Of folders within a delivery."""


@dataclass(frozen=True)
class DeliveryLimits:
    max_bytes: int = 8 << 30
    max_files: int = 10_000

    def check(self, *, files: int, size: int) -> None:
        if files > self.max_files:
            raise Refused(
                f"it holds more than {self.max_files:,} files. "
                "Deliver only the model's own, or raise limits.max_delivery_files."
            )
        if size > self.max_bytes:
            raise Refused(
                f"it unpacks to {size:,} bytes, over the limit of {self.max_bytes:,}. "
                "Deliver a smaller model, or raise limits.max_delivery_bytes."
            )
