"""Rewords a run's record for a reader who has seen neither its ledger nor the machine that it ran on."""

import re
from collections.abc import Mapping

from rebut_schemas.run import Run
from rebut_shared.wording import clip, one_line

ID = r"[A-Z]{1,3}-?\d{1,4}"
IDS = rf"{ID}(?:(?:,? (?:and|or|to) |, ?|[/\u2013-]){ID})*"
CODE = r"`[^`\n]*`"
ASIDE = re.compile(rf"{CODE}|(?:(?<=\S) ?[(\[](?:see |per |cf\. )?|^[(\[])({IDS})[)\]]|^({IDS}): ")
MENTION = re.compile(rf"{CODE}|(?<![\w/.#-])({IDS})(?![\w/]|[.-]\w)")
QUOTED_CHARS = 80


class Rewording:
    def __init__(self, run: Run, folders: Mapping[str, str]) -> None:
        """`folders` gives the name to show for each of this machine's."""
        meanings = {"C0": "nothing else changes"}
        for spec in run.specs:
            clauses = (spec.requirements, spec.constraints, spec.assumptions, spec.definition_of_done)
            meanings |= {clause.id: clause.text for each in clauses for clause in each}
        meanings |= {entry.id: entry.question for entry in run.questions}
        meanings |= {entry.id: entry.claim for entry in run.objections}
        meanings |= {entry.id: entry.text for entry in run.caveats}
        # In an issue about the cell A1 or the library D3, that word is the project's own.
        own_words = set(re.findall(rf"\b{ID}\b", f"{run.issue.title}\n{run.issue.text}"))
        self._meanings = {name: text for name, text in meanings.items() if name not in own_words}
        # A folder such as /app could as well be a route of the project.
        self._folders = sorted((each for each in folders.items() if each[0].count("/") > 1), reverse=True)

    def prose(self, words: str) -> str:
        """Drops the ledger's ids where they are an aside, and elsewhere quotes what they stand for."""
        return self.paths(MENTION.sub(self._quote, self._without_asides(words)))

    def paths(self, words: str) -> str:
        for folder, name in self._folders:
            words = re.sub(rf"(?<![\w.]){re.escape(folder)}(?![\w-]|\.\w)", name, words)
        return words

    def _are_known(self, ids: str | None) -> bool:
        return bool(ids) and all(name in self._meanings for name in re.findall(ID, ids or ""))

    def _without_asides(self, words: str) -> str:
        return ASIDE.sub(lambda found: "" if self._are_known(found[1] or found[2]) else found[0], words)

    def _quote(self, found: re.Match[str]) -> str:
        return re.sub(ID, lambda name: self._meaning(name[0]), found[0]) if self._are_known(found[1]) else found[0]

    def _meaning(self, name: str) -> str:
        text = self._without_asides(one_line(self._meanings[name]))
        text = MENTION.sub(lambda found: "…" if self._are_known(found[1]) else found[0], text)
        return f"“{clip(text.rstrip('.'), QUOTED_CHARS)}”"
