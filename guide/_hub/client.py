"""Asks the hub, tries again while it is busy, and says why it did not answer."""

import errno
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import huggingface_hub as hub
from huggingface_hub import errors

from guide._hub.cache import COMMIT
from targets.families import is_web_page

T = TypeVar("T")

_TIMEOUT_S = 30
_BUSY = (408, 429, 500, 502, 503, 504)
_MOST_TRIES = 3
# The library retries some requests by itself, for longer than this. Those are not repeated.
_PATIENCE_S = 20
# By name, since the library's versions use different packages for HTTP.
_NO_CONNECTION = ("ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol")
_LOG_IN = "Run `hf auth login` or set HF_TOKEN, for an account that may read this model"
_USE_A_FOLDER = "or copy the model's folder here and add that"


class HubFailure(Exception):
    def __init__(self, cause: str, advice: str) -> None:
        super().__init__(f"{cause}. {advice}.")
        self.cause, self.advice = cause, advice


class HubUnreachable(HubFailure):
    """The hub has said nothing of the model, so a cached copy may stand in."""


def list_files(
    repository: str, revision: str | None, announce: Callable[[str], None]
) -> tuple[str, set[str]]:
    """The revision's commit, and its files. Raises HubFailure."""

    def request() -> tuple[str, set[str]]:
        try:
            listing = hub.model_info(repository, revision=revision, timeout=_TIMEOUT_S)
            if COMMIT.fullmatch(listing.sha or ""):
                return str(listing.sha), {str(each.rfilename) for each in listing.siblings or ()}
        except (errors.HFValidationError, errors.HfHubHTTPError):
            raise
        except (ValueError, LookupError, TypeError):  # It is not JSON, or not that of a model.
            pass
        raise _not_the_hub("the list of files")

    return _patiently(request, "the list of files", announce)


def download(repository: str, commit: str, announce: Callable[[str], None], name: str) -> Path:
    """The file's place in the cache. Raises HubFailure."""

    def request() -> Path:
        path = Path(hub.hf_hub_download(repository, name, revision=commit))
        with path.open("rb") as file:
            if not is_web_page(file.read(256)):
                return path
        for copy in {path.resolve(), path}:  # Left in the cache, it would answer for good.
            copy.unlink()
        raise _not_the_hub(name)

    announce(f"Fetching {name}")
    return _patiently(request, name, announce)


def _patiently(request: Callable[[], T], subject: str, announce: Callable[[str], None]) -> T:
    give_up = time.monotonic() + _PATIENCE_S
    tries = 0
    while True:
        tries += 1
        try:
            return request()
        except HubFailure:
            raise
        except Exception as error:  # The library's transports share no class of error.
            pause = _pause_after(error, tries)
            if pause is None or tries == _MOST_TRIES or time.monotonic() + pause > give_up:
                raise _explain(error, subject) from None
        announce(f"Hugging Face is busy. Trying again in {pause} s.")
        time.sleep(pause)


def _pause_after(error: Exception, tries: int) -> int | None:
    if not isinstance(error, errors.HfHubHTTPError) or error.response.status_code not in _BUSY:
        return None
    asked = error.response.headers.get("Retry-After", "")
    return int(asked) if asked.isdecimal() else tries


def _explain(error: BaseException, subject: str) -> HubFailure:
    if isinstance(error, errors.LocalEntryNotFoundError):  # The library's word for any failure.
        error = error.__cause__ or ConnectionError()
    match error:
        case errors.GatedRepoError():
            return HubFailure(
                "it is gated", "Accept its terms on its page, and run `hf auth login`"
            )
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            advice = "Check the name, or run `hf auth login` if it is private"
            return HubFailure("there is no such model", advice)
        case errors.RevisionNotFoundError():
            return HubFailure("there is no such revision", "Give a branch, a tag or a commit")
        case errors.HfHubHTTPError():
            return _explain_status(error.response.status_code, subject)
        case errors.FileMetadataError():
            return _not_the_hub(subject)
        case errors.OfflineModeIsEnabled():
            cause = "HF_HUB_OFFLINE keeps this command offline"
            return HubUnreachable(cause, f"Unset it, {_USE_A_FOLDER}")
        case OSError(errno=int(number)) if not isinstance(error, ConnectionError | TimeoutError):
            cause = f"{subject} cannot be kept in {hub.constants.HF_HUB_CACHE} ({error.strerror})"
            advice = "Free some space" if number in (errno.ENOSPC, errno.EDQUOT) else "Mend that"
            return HubFailure(cause, f"{advice}, or set HF_HOME to another folder")
    if type(error).__name__ in _NO_CONNECTION or isinstance(error, ConnectionError):
        advice = f"Check that the network is up, {_USE_A_FOLDER}"
        return HubUnreachable("Hugging Face cannot be reached", advice)
    reason = str(error).partition("\n")[0][:200].rstrip(".") or type(error).__name__
    return HubUnreachable(f"the download of {subject} broke off ({reason})", "Try again")


def _explain_status(status: int, subject: str) -> HubFailure:
    said = f"Hugging Face answered with status {status} for {subject}"
    if status in (401, 403):
        return HubFailure(f"access is denied: {said}", _LOG_IN)
    if status == 429:
        return HubUnreachable(f"there were too many requests: {said}", "Try again later")
    if status in _BUSY or status >= 500:
        return HubUnreachable(said, "Try again later")
    return HubFailure(said, "Check the name, the revision and any HF_ENDPOINT")


def _not_the_hub(subject: str) -> HubUnreachable:
    return HubUnreachable(
        f"a web page or some other answer came in place of {subject}",
        "Sign in to the network if it asks for that, and check any proxy and HF_ENDPOINT",
    )
