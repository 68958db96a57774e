"""Secrets in what is about to leave Rebut."""

from rebut_shared.errors import RebutError
from rebut_shared.masking import PASSWORD, Masker


class Leaks(Masker):
    def block(self, where: str, text: str, already_public: str = "") -> None:
        """An address with a password passes, since honest tests and examples are full of them."""
        for start, end, kind in self.find(text):
            if kind != PASSWORD and text[start:end] not in already_public:
                raise RebutError(
                    f"Nothing was delivered, because {where} holds what looks like {kind}.",
                    "Revoke it if it is real. Then start a new run, with an issue that says to leave it out.",
                )
