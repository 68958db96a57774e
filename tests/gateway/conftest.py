import pytest

from tests.gateway.stage import staged


@pytest.fixture
async def stage(bus, tmp_path):
    async with staged(bus, tmp_path) as stage:
        yield stage
