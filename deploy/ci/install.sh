#!/usr/bin/env bash
# Usage: install.sh PYTHON /FOLDER
# Installs this checkout of Rebut as /FOLDER/bin/rebut, apart from the project's own toolchain.
set -euo pipefail

# Not from the project's folder, whose venv.py or uv.toml would be obeyed outside the sandbox.
cd "$(dirname "$0")/../.."
"$1" -m venv "$2"
"$2/bin/pip" install --quiet --disable-pip-version-check uv
"$2/bin/uv" pip install --quiet --python "$2/bin/python" --constraint constraints.txt ".[azure,bedrock,vertex]"
