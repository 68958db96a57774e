#!/usr/bin/env bash
# Usage: install.sh PYTHON FOLDER
# Installs this checkout of Rebut as FOLDER/bin/rebut, apart from the project's own toolchain.
set -euo pipefail

source=$(cd "$(dirname "$0")/../.." && pwd)
"$1" -m venv "$2"
"$2/bin/pip" install --quiet --disable-pip-version-check --constraint "$source/constraints.txt" "$source"
