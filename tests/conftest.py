import os

import pytest

from rebut_shared.blobs import FolderBucket
from rebut_shared.bus import Bus
from rebut_shared.bus.server import local_server

FOREIGN = (
    "AWS_",
    "AZURE_",
    "GOOGLE_",
    "CLOUD_ML_",
    "OPENAI_",
    "ANTHROPIC_",
    "CLAUDE_",
    "CODEX_",
    "REBUT_",
    "GITHUB_",
    "GH_",
    "GITLAB_",
    "GITEA_",
    "OTEL_",
)


@pytest.fixture(autouse=True, scope="session")
def clean_environment(tmp_path_factory):
    """No test can reach a hosted service, or read the settings and state of whoever runs it."""
    folder = tmp_path_factory.mktemp("operator")
    (folder / "config.toml").touch()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(FOREIGN)]:
            patch.delenv(name)
        patch.setenv("REBUT_CONFIG", str(folder / "config.toml"))
        patch.setenv("REBUT_HOME", str(folder / "home"))
        patch.setenv("REBUT_CACHE", str(folder / "cache"))
        yield


@pytest.fixture
async def nats_url():
    async with local_server() as url:
        yield url


@pytest.fixture
def bus(nats_url, tmp_path):
    """Not yet started: attach services, then `async with bus`."""
    return Bus(nats_url, lambda name: FolderBucket(tmp_path / "buckets" / name))
