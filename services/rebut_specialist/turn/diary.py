"""Notes what a role does, and stores it as one blob when the turn ends."""

import json
from collections.abc import Callable
from typing import Any

import structlog

from rebut_schemas.activity import Action, Activity
from rebut_schemas.base import Blob
from rebut_shared.blobs import Blobs
from rebut_shared.errors import RebutError
from rebut_shared.masking import Masker
from rebut_shared.wording import shorten_middle

MOST_ACTIONS = 300
TEXT_CHARS = 4000
"""For one command, file or output. The texts of a long turn share TURN_CHARS, and so get less."""
TURN_CHARS = 100_000
UNFINISHED = "(The turn ended before this did.)"


class Diary:
    def __init__(self, given: list[str]) -> None:
        self.activity = Activity(given=given[:MOST_ACTIONS])

    def note(self, tool: str, arguments: dict[str, Any], redact: Callable[[str], str] = str) -> Action:
        """Returns the action, which can be given its output later."""
        rest = {name: value for name, value in arguments.items() if value not in (None, "")}
        subject = [str(rest.pop(name)) for name in ("command", "pattern", "path", "id") if name in rest]
        wrote = "".join(str(rest.pop(name)) for name in ("content", "new") if name in rest)
        rest.pop("old", None)
        subject += [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in rest.items()]
        masker, texts = Masker(), map(redact, (tool, " ".join(subject), wrote))
        tool, said, wrote = (masker.mask(text.encode(errors="replace").decode()) for text in texts)
        action = Action(tool=tool[:80], subject=said, wrote=wrote)
        if len(self.activity.actions) < MOST_ACTIONS:
            self.activity.actions.append(action)
        else:
            self.activity.left_out += 1
        return action

    async def store(self, blobs: Blobs) -> Blob | None:
        if self.activity == Activity():
            return None
        texts = [(action, name, text) for action in self.activity.actions for name, text in action if name != "tool"]
        share = TEXT_CHARS
        while sum(min(len(text), share) for *_, text in texts) > TURN_CHARS:
            share = share * 3 // 4
        for action, name, text in texts:
            setattr(action, name, shorten_middle(text, share))
        try:
            return await blobs.put(self.activity.model_dump_json().encode())
        except RebutError as error:  # the turn is paid for, and worth more than its log
            structlog.get_logger().error("could not store the turn's log", cause=str(error))
            return None
