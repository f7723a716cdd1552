"""What the Earth Engine client raises, as errors that say what to do."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TypeVar

from geosm.core.errors import ServiceError

Result = TypeVar("Result")

_SIGN_IN = (
    "Earth Engine has no valid credentials on this machine. Run: earthengine authenticate. "
    "On a cluster, every worker needs credentials of its own."
)
_RESUME = "What was downloaded is kept, so run again"
_OTHER_PROJECT = "choose another with project (--project)"
_TOO_LARGE = re.compile(
    r"memory (limit|capacity)|out of memory|too large|must be less than or equal|timed out",
    re.IGNORECASE,
)
# Matched, in this order, against the HTTP status followed by the service's message.
_ADVICE = {
    r"^401|please authorize": _SIGN_IN,
    r"no project found": (
        "Earth Engine needs a Google Cloud project, and none is stored. Give project (--project), "
        "or run: earthengine set_project YOUR-PROJECT"
    ),
    r"has not been used in project|is disabled|not registered": (
        "Earth Engine is not set up for {project} ({reason}) Enable the Earth Engine API and "
        f"register the project for it, or {_OTHER_PROJECT}."
    ),
    r"asset '.*' (not found|is not an)": (
        "Earth Engine cannot open the dataset ({reason}) Check collection (--collection), that "
        "the dataset is shared with you, and 'image' in its catalog entry."
    ),
    r"^429|quota exceeded": (
        "The Earth Engine quota of {project} is used up, even after waiting ({reason}) "
        f"{_RESUME} later or with fewer machines, or {_OTHER_PROJECT}."
    ),
    r"^403|project .*(not found|deleted)": (
        "Earth Engine denies this account the use of {project} ({reason}) Ask its owner for "
        f"access, {_OTHER_PROJECT}, or change account with: earthengine authenticate --force"
    ),
    r"^5": f"Earth Engine keeps failing ({{reason}}) {_RESUME} later.",
}


class TooLargeError(ServiceError):
    """The service may manage a smaller request."""


def explained(call: Callable[[], Result], project: str | None) -> Result:
    """The result of a call to the client, which has done its own retrying."""
    from ee import EEException
    from google.auth.exceptions import GoogleAuthError, TransportError
    from googleapiclient.errors import HttpError
    from httplib2 import HttpLib2Error

    try:
        return call()
    except (EEException, HttpError) as error:
        reply = error.__context__ if isinstance(error.__context__, HttpError) else error
        if isinstance(reply, HttpError):
            failure = _refusal(reply.status_code, reply.reason, project)
        else:
            failure = _refusal(0, str(error), project)
    except (TransportError, HttpLib2Error, OSError, EOFError, ValueError) as error:
        failure = ServiceError(
            f"Earth Engine cannot be reached, or its reply was damaged ({type(error).__name__}). "
            f"Check the network and any proxy. {_RESUME}."
        )
    except GoogleAuthError:
        failure = ServiceError(_SIGN_IN)
    # Raised out here, free of the client's error, which holds the request and may hold a key.
    raise failure


def _refusal(status: int, reason: str, project: str | None) -> ServiceError:
    reason = f"{reason.strip().rstrip('.')}."
    named = f"project {project!r}" if project else "the default project"
    if _TOO_LARGE.search(reason):
        return TooLargeError(
            f"Earth Engine finds the request too large ({reason}) {_RESUME} later."
        )
    for pattern, advice in _ADVICE.items():
        if re.search(pattern, f"{status} {reason}", re.IGNORECASE):
            return ServiceError(advice.format(project=named, reason=reason))
    return ServiceError(
        f"Earth Engine refuses the request ({reason}) Check the dataset's catalog entry."
    )
