"""`python -m benchmarks [NAME...]` runs each module's `measure()` and merges its figures into results.json."""

import json
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from tests.conftest import FOREIGN

FOLDER = Path(__file__).parent
RESULTS = FOLDER / "results.json"

for variable in [name for name in os.environ if name.startswith(FOREIGN)]:
    del os.environ[variable]

for name in sys.argv[1:] or [module.name for module in pkgutil.iter_modules([FOLDER]) if module.name != "__main__"]:
    if measure := getattr(import_module(f"benchmarks.{name}"), "measure", None):
        figures = {key: round(value, 3) for key, value in measure().items()}
        print(name, json.dumps(figures), flush=True)
        earlier = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(earlier | figures, indent=2, sort_keys=True) + "\n")
