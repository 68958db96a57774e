"""What tokens cost. A price that is not known is None, never 0."""

from dataclasses import dataclass
from functools import cached_property

from rebut_specialist.settings import Price


@dataclass(frozen=True)
class Tokens:
    input: int
    """Those read from the cache and written to it included."""
    output: int
    cache_read: int = 0
    cache_write: int = 0


@dataclass
class PriceList:
    provider: str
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
        if self._seller is None:
            return None
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        try:
            return float(calc_price(usage, self.model, provider_id=self._seller).total_price)
        except ValueError:  # the server's counts contradict each other
            return None

    def most(self, reading: int, writing: int) -> float | None:
        """A provider may write all that it reads to its cache, which can cost more than reading."""
        prices = [self.of(Tokens(reading, writing, cache_write=stored)) for stored in (0, reading)]
        return max((price for price in prices if price is not None), default=None)

    @cached_property
    def _seller(self) -> str | None:
        """An address that genai-prices does not know is taken for a proxy, so that the dollar limit still binds."""
        from genai_prices import Usage, calc_price

        try:
            return calc_price(Usage(), self.model, provider_api_url=self.base_url or "unknown").provider.id
        except LookupError:
            try:
                return calc_price(Usage(), self.model, provider_id=self.provider).provider.id
            except LookupError:
                return None
