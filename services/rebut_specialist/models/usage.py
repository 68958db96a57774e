"""The tokens of one call, under whatever names its server counts them."""

from dataclasses import dataclass
from typing import Any

CACHE_READS = ("cached_tokens", "cache_read_input_tokens", "prompt_cache_hit_tokens", "num_cached_tokens")
CACHE_WRITES = ("cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens")


@dataclass(frozen=True)
class Tokens:
    input: int
    """Those read from the cache and written to it included."""
    output: int
    """Thinking included."""
    cache_read: int = 0
    cache_write: int = 0


def read_usage(usage: dict[str, Any]) -> Tokens | None:
    """None if it does not say what was read."""
    details = usage.get("input_tokens_details") or usage.get("prompt_tokens_details")
    counts = usage | (details if isinstance(details, dict) else {})

    def count(*names: str) -> int:
        return next((counts[name] for name in names if isinstance(counts.get(name), int) and counts[name] > 0), 0)

    read, written = count(*CACHE_READS), count(*CACHE_WRITES)
    total = count("prompt_tokens", "input_tokens")
    if not details and "prompt_tokens" not in usage:  # only Messages leaves the cached ones out
        total += read + written
    # Some servers count thinking in the total alone.
    output = max(count("completion_tokens", "output_tokens"), count("total_tokens") - total)
    return Tokens(total, output, min(read, total), min(written, max(total - read, 0))) if total else None
