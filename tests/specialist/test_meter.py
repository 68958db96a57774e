import asyncio

import pytest

from rebut_schemas.budget import Allowance, Budget, Usage
from rebut_schemas.run import Options
from rebut_shared.errors import Outage
from rebut_specialist.turn.meter import Meter, Spent


def price(reading, writing):
    """$4 in, a quarter more to write it to the cache, and $20 out."""
    return (5 * reading + 20 * writing) / 1e6


async def spend(meter, price, step=6000):
    """Plays a turn whose prompt grows and is cached, until the meter stops it."""
    reading = 0
    with pytest.raises(Spent) as spent:  # noqa: PT012
        while True:
            cached, reading = reading, reading + step
            written = min(meter.admit(reading, 128_000, price), 500)
            dollars = price(step, written) and price(step, written) + 0.4 * cached / 1e6
            usage = Usage(calls=1, input_tokens=reading, cached_tokens=cached, output_tokens=written, dollars=dollars)
            await meter.add(usage)
    return spent.value.as_outcome().needed


def noting(allowance):
    notes = []

    async def note(model, usage, in_flight):
        await asyncio.sleep(0)
        notes.append((usage.dollars, in_flight.dollars))

    return Meter(allowance, note), notes


async def test_default_limits_stop_a_long_cached_turn_at_its_dollars():
    meter = Meter(Allowance(steps=1000, **dict(Options().budget)))
    needed = await spend(meter, price)

    assert 29.4 < meter.usage.dollars <= 30 < needed.dollars
    assert meter.usage.tokens > 50_000_000


async def test_default_limits_stop_a_turn_without_a_price_at_its_tokens():
    meter = Meter(Allowance(steps=1000, **dict(Options().budget)))
    needed = await spend(meter, lambda *_: None)

    assert 9_500_000 < meter.usage.tokens <= 10_000_000 < needed.unpriced_tokens


async def test_a_limit_on_tokens_counts_cached_ones():
    meter = Meter(Allowance(tokens=100_000, dollars=30))
    await spend(meter, price)

    assert 60_000 < meter.usage.tokens <= 100_000


@pytest.mark.parametrize(
    ("cached", "model", "reading"), [(0, "", 100_000), (90_000, "other", 100_000), (90_000, "", 99_000)]
)
async def test_no_cache_is_expected_where_none_was_used_or_the_model_or_prompt_changed(cached, model, reading):
    meter = Meter(Allowance(dollars=0.6))
    meter.admit(100_000, 1000, price)
    await meter.add(Usage(calls=1, input_tokens=100_000, cached_tokens=cached, dollars=0.3))
    meter.model = model

    with pytest.raises(Spent):
        meter.admit(reading, 1000, price)


async def test_a_calls_most_is_noted_until_its_cost_is_known_and_is_never_the_whole_allowance():
    meter, notes = noting(Allowance(dollars=3))
    await meter.begin(Usage(dollars=0.5))
    await meter.add(Usage(calls=1, dollars=1))
    await meter.begin(Usage(dollars=2))

    assert notes == [(0, 0.5), (1, None), (1, 1)]


async def test_a_try_without_an_answer_costs_money_but_no_step():
    meter = Meter(Allowance(steps=2))
    await meter.add(Usage(calls=1, dollars=0.25, estimated=True), step=False)

    assert (meter.steps_left, meter.usage.calls, meter.usage.dollars_at_least) == (2, 1, 0.25)


@pytest.mark.parametrize(("action", "noted"), [("begin", (0, None)), ("add", (1, None))])
async def test_a_cancel_while_noting_leaves_no_call_in_flight(action, noted):
    meter, notes = noting(Allowance())
    task = asyncio.create_task(getattr(meter, action)(Usage(calls=1, dollars=1)))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])

    assert (task.cancelled(), notes) == (True, [noted])


async def test_no_call_begins_unnoted_but_an_answer_is_kept():
    async def note(model, usage, in_flight: Budget):
        raise Outage("NATS is not available.")

    meter = Meter(Allowance(), note)
    await meter.add(Usage(calls=1))
    with pytest.raises(Outage):
        await meter.begin(Usage(dollars=1))
    assert meter.usage.calls == 1
