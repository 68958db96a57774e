"""What a server's refusals mean, by their status and their words."""

import json
import re
from contextlib import suppress
from typing import Any, Self

from rebut_shared.errors import Outage, RebutError

OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|exceeds the maximum number of tokens"
    r"|too large for model|max_model_len|prompt exceeds max length"
)
NO_CREDIT = re.compile(
    r"insufficient[ _](quota|balance|credit|funds)|credit balance|usage limits|billing_(error|hard_limit|not_active)"
)
BAD_KEY = re.compile(r"api[ _]key[ _](not valid|invalid|expired)|incorrect api key|invalid_api_key")
SAFETY = re.compile(r"cyber_policy|content_policy_violation|content_filter|invalid_prompt")
NO_IMAGES = re.compile(
    r"\b(images?|vision|multi-?modal)\b[\w ]{0,40}support|support[\w ]{0,40}\b(image|vision|multi-?modal)"
    r"|image_url|image input"
)
STATUS_OF_KIND = {
    "authentication": 401,
    "permission": 403,
    "not_found": 404,
    "rate_limit": 429,
    "overloaded": 529,
    "invalid_": 400,
}
MAY_BE_BILLED = (504, 524)
"""A gateway gave up waiting, while the model may have gone on."""


class Rejection(Exception):
    """A try that brought no answer. With no status, the server could not be reached or understood."""

    def __init__(self, status: int | None, text: str, *, sent: bool = True, wait: float | None = None) -> None:
        super().__init__(status)  # the text may quote the key, so it stays out of traces and logs
        self.status, self.text, self.words = status, text, text.lower()
        self.sent = sent
        """Whether the request may have reached the server."""
        self.wait = wait
        """The seconds after which the server asks to be tried again."""

    @classmethod
    def in_body(cls, error: Any) -> Self:
        """For an error inside a response whose own status was 200."""
        text, fields = json.dumps({"error": error}), error if isinstance(error, dict) else {}
        codes = [str(fields.get(name)) for name in ("status_code", "code", "status", "type")]
        statuses = [int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)]
        statuses += [status for kind, status in STATUS_OF_KIND.items() if kind in " ".join(codes)]
        return cls(statuses[0] if statuses else 502, text)

    @property
    def sentence(self) -> str:
        """What the error's JSON says to people."""
        with suppress(ValueError, LookupError, AttributeError, RecursionError):
            body = json.loads(self.text)
            body = body[0] if isinstance(body, list) else body
            error = body.get("error") or body
            if isinstance(error, str):
                return error
            upstream = (error.get("metadata") or {}).get("raw")
            return str(error.get("message") or error["detail"]) + (f": {upstream}" if upstream else "")
        return self.text

    @property
    def is_certificate(self) -> bool:
        return self.status is None and "certificate" in self.words

    @property
    def is_overflow(self) -> bool:
        return self.status == 413 or (self.status not in (None, 429) and bool(OVERFLOW.search(self.words)))

    @property
    def is_about_images(self) -> bool:
        return self.status in (400, 404, 415, 422, 500) and bool(NO_IMAGES.search(self.words))

    @property
    def may_pass(self) -> bool:
        """Whether the same request may work a little later."""
        if self.is_certificate or self.is_overflow or NO_CREDIT.search(self.words) or SAFETY.search(self.words):
            return False
        if self.is_about_images:  # local servers answer that with 500
            return False
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500


class ContextOverflow(RebutError):
    def __init__(self) -> None:
        super().__init__(
            "The prompt does not fit the model's context, even without old tool output.",
            "Name a model with a larger context, or shorten the issue.",
        )


class SafetyRefusal(RebutError):
    """The same model would refuse again, so only the next of the chain is asked."""

    def __init__(self, spec: str, category: str) -> None:
        category = re.sub(r"[^\w -]", "", category)[:60]
        super().__init__(
            f"{spec} declined the task for safety, in the category {category}.",
            "Harmless security work can trip this. Name a fallback model for the role, and resume the run.",
        )


def explain(rejection: Rejection, spec: str, key: str, credential: str) -> RebutError:
    """The error for the user. `credential` names where the key comes from."""
    status, words = rejection.status, rejection.words
    sentence = rejection.sentence.replace(key, "[key]") if key else rejection.sentence
    detail = " ".join(re.sub(r"\S*\*{3,}\S*", "[key]", sentence).split())[:300].rstrip(".") + "."
    if rejection.is_certificate:
        mend = "If a private authority signed it, set SSL_CERT_FILE to a file with that authority's certificate."
        return Outage(f"The TLS certificate of {spec} was not accepted: {detail}", mend)
    if status is None:
        return Outage(f"{spec} gave no answer: {detail}", "Check its base URL.")
    if status == 401 or BAD_KEY.search(words):  # these quote a part of the key, which no replacing would find
        return Outage(f"{spec} refused the key (HTTP {status}).", f"Check {credential}.")
    if status == 402 or NO_CREDIT.search(words):
        return Outage(f"{spec} has no credit left (HTTP {status}): {detail}", "Add credit, or name a fallback model.")
    if category := SAFETY.search(words):
        return SafetyRefusal(spec, category[0])
    if rejection.is_overflow:
        return ContextOverflow()
    if status == 403:
        mend = f"Check that {credential} may use this model, here and in this workspace."
        return Outage(f"There is no access to {spec} (HTTP 403): {detail}", mend)
    cause = f"{spec} answered HTTP {status}: {detail}"
    if rejection.may_pass:
        return Outage(cause, "Resume the run when the provider is back, or name a fallback model.")
    if status == 404:
        return RebutError(cause, "Check the model's name, that your account has access to it, and the base URL.")
    return RebutError(cause, "Check the endpoint's `api`, `effort` and base URL. `rebut doctor` tries them.")
