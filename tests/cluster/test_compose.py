import pytest

from tests.support.cluster import REPLIES, Cluster
from tests.support.deployment import from_compose
from tests.support.models import ModelServer, recorded


@pytest.mark.cluster
def test_the_compose_file_runs_the_example(tmp_path):
    (tmp_path / "config.toml").write_text(f'gateway.repositories = ["{tmp_path}/repos"]\n')
    with ModelServer(recorded(REPLIES)) as model:
        variables = {"REBUT_MODEL": "anthropic:mock", "REBUT_CONFIG": tmp_path / "config.toml", **model.env}
        with Cluster(tmp_path, from_compose(tmp_path, variables)) as cluster:
            cluster.start_rest()
            run = cluster.finish(cluster.submit("first"))
    assert run.status == "delivered", run.stop
    assert [name for name, each in cluster.containers.items() if "ANTHROPIC_API_KEY" in each.env] == ["specialist"]
