import pytest

from tests.cluster.chaos import chaos


@pytest.mark.cluster
@pytest.mark.timeout(900)
def test_a_short_chaos(tmp_path):
    figures = chaos(tmp_path, runs=3, kills=8, seed=1)
    assert figures.items() >= {"kill_a_service": 8, "restart_mongodb": 1, "lose_a_nats_node": 1}.items()
