"""Fetches a model from Hugging Face. Only commands import this: the daemon has no network."""

import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from guide._errors import ModelFileNotAvailable, ModelFileNotValid
from targets.errors import InvalidModel

PREFIX = "hf:"

_TIMEOUT_S = 30
_NAME = re.compile(r"(?:https?://huggingface\.co/)?([\w.-]+(?:/[\w.-]+)?)/?(?:@(\S+))?", re.ASCII)


@dataclass(frozen=True)
class HubModel:
    repository: str
    revision: str | None = None

    @classmethod
    def parse(cls, source: str) -> "HubModel":
        """Raises ValueError."""
        if not (match := _NAME.fullmatch(source.removeprefix(PREFIX).strip())):
            raise ValueError("write it as hf:owner/name, or hf:owner/name@revision.")
        return cls(match[1], match[2])

    def __str__(self) -> str:
        return f"{PREFIX}{self.repository}" + (f"@{self.revision}" if self.revision else "")


@contextmanager
def downloaded(model: HubModel, announce: Callable[[str], None]) -> Iterator[Path]:
    """A temporary folder of links into Hugging Face's own cache, to the files that serve."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    from targets.families import fetch_needed

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # Failures are ours to explain.
    with tempfile.TemporaryDirectory(prefix="guide-") as scratch:
        with _explained(model):
            listing = hub.model_info(model.repository, revision=model.revision, timeout=_TIMEOUT_S)

            def fetch(name: str) -> Path:
                announce(f"Fetching {name}")
                link = Path(scratch, name)
                link.parent.mkdir(parents=True, exist_ok=True)
                # By commit, so that a push in the meantime cannot mix two versions.
                cached = hub.hf_hub_download(model.repository, name, revision=listing.sha)
                link.symlink_to(Path(cached).resolve())
                return link

            fetch_needed({each.rfilename for each in listing.siblings or ()}, fetch)
        yield Path(scratch)


@contextmanager
def _explained(model: HubModel) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
        return
    except InvalidModel as error:
        raise ModelFileNotValid(f"{model} cannot serve: {error}") from None
    except errors.GatedRepoError:
        cause = "it is gated. Accept its terms on its page, and run `hf auth login`."
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        cause = "there is no such model. Check the name, or run `hf auth login` if it is private."
    except errors.RevisionNotFoundError:
        cause = "there is no such revision. Give a branch, a tag or a commit."
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        advice = "Check the name and the revision" if status < 429 else "Try again later"
        cause = f"Hugging Face answered with status {status}. {advice}."
    except errors.OfflineModeIsEnabled:
        cause = "HF_HUB_OFFLINE keeps this command offline. Unset it, or add a folder instead."
    except (errors.LocalEntryNotFoundError, errors.HTTPError, ConnectionError):  # type: ignore[attr-defined]
        cause = (
            "Hugging Face cannot be reached. Check that the network is up, or if this machine is "
            "offline, copy the model's folder here and add that."
        )
    raise ModelFileNotAvailable(f"{model} was not downloaded: {cause}")
