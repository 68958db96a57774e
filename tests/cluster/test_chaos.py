import json
import subprocess
import sys

import pytest

from tests.cluster.chaos.faults import SHARES
from tests.support.deployment import ROOT


@pytest.mark.cluster
@pytest.mark.timeout(900)
def test_a_short_chaos(tmp_path):
    size = ["--runs=3", f"--faults={len(SHARES) + 1}", "--seed=1", "--no-upgrade", f"--folder={tmp_path}"]
    output = subprocess.check_output([sys.executable, "-m", "tests.cluster.chaos", *size], cwd=ROOT)
    assert json.loads(output.splitlines()[-1]).items() >= dict.fromkeys([*SHARES, "lose_a_nats_node"], 1).items()
