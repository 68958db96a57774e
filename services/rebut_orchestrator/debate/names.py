"""Matching a test's name, as a role writes it, with the ids that the verifier reports."""

import re


def means(name: str, test: str) -> bool:
    """Whether a name, which may come with its file, its class or its row, stands for that id."""
    if name == test:
        return True
    *wanted, last = re.split("::| > ", name.strip())
    *owners, own = re.split("::| > ", test)
    remaining = iter(owners)
    return bool(last) and last in (own, re.sub(r"\[.*\]$", "", own)) and all(part in remaining for part in wanted)
