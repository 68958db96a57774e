"""What the cache keeps, and for how long. All of it can be made again, so no run rests on it."""

from pathlib import Path

from rebut_repo.folders import ABANDONED_SECONDS, UNUSED_SECONDS, prune

KEPT = ("snapshots", "environments", "services", "mirrors", "baselines", "indexes", "packs")
IN_USE_SECONDS = 24 * 3600
"""What was used as lately as this may be in use now."""


def clean_cache(cache: Path, seconds: float = UNUSED_SECONDS) -> int:
    """Removes the checkouts of killed processes, and what has not been used for so long. Returns the bytes freed."""
    seconds = min(max(seconds, IN_USE_SECONDS), UNUSED_SECONDS)
    return prune(cache / "checkouts", ABANDONED_SECONDS) + sum(prune(cache / name, seconds) for name in KEPT)
