"""Output without styles, for which a command need not load Rich."""

import re
import sys

from rebut_shared.progress import LISTENER
from rebut_shared.wording import clip

# Control characters start escape codes, and the bidirectional ones make text read as other text.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(words: str) -> str:
    return UNSAFE.sub("\ufffd", words.replace("\r\n", "\n"))


def show_progress() -> None:
    """From now on, set-up tells on standard error how it goes."""
    LISTENER.set(lambda words: print(harmless(clip(" ".join(words.split()), 200)), file=sys.stderr, flush=True))
