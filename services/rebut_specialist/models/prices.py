"""What a model's tokens cost, and how many it reads. What is not known is None, never 0."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from rebut_specialist.models.usage import Tokens
from rebut_specialist.settings import Price

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


@dataclass
class PriceList:
    seller: str
    model: str
    base_url: str | None
    override: Price | None

    def of(self, tokens: Tokens) -> float | None:
        if price := self.override:
            return (
                (tokens.input - tokens.cache_read - tokens.cache_write) * price.input
                + tokens.cache_read * (price.input if price.cache_read is None else price.cache_read)
                + tokens.cache_write * (price.input if price.cache_write is None else price.cache_write)
                + tokens.output * price.output
            ) / 1e6
        if self._listing is None:
            return None
        from genai_prices import Usage

        usage = Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        return float(self._listing.model.calc_price(usage, self._listing.provider).total_price)

    def most(self, reading: int, writing: int) -> float | None:
        """A provider may write all that it reads to its cache, which can cost more than reading."""
        prices = [self.of(Tokens(reading, writing, cache_write=stored)) for stored in (0, reading)]
        return max((price for price in prices if price is not None), default=None)

    @property
    def context_tokens(self) -> int | None:
        return self._listing.model.context_window if self._listing else None

    @cached_property
    def _listing(self) -> "PriceCalculation | None":
        """An address that genai-prices does not know is taken for a proxy, so that the dollar limit still binds."""
        from genai_prices import Usage, calc_price

        with suppress(LookupError):
            return calc_price(Usage(), self.model, provider_api_url=self.base_url or "unknown")
        with suppress(LookupError):
            return calc_price(Usage(), self.model, provider_id=self.seller)
        with suppress(LookupError):  # a gateway or a cloud may put the maker's name before the model's
            name = self.model.rpartition("/")[2].rpartition("openai.")[2]
            return calc_price(Usage(), name) if name.startswith(("claude-", "gpt-")) else None
        return None
