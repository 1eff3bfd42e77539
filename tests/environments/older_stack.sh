#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")/../.."
environment="${OLDER_STACK:-$PWD/.venv-older}"

if [ ! -x "$environment/bin/python" ]; then
    micromamba create --yes --quiet --prefix "$environment" --channel conda-forge python=3.10 "mmcv=2.1.0=cpu*" torchvision pip
fi
python="$environment/bin/python"
# The same steps as in docs/install.md: everything but mmcv-lite, which would overwrite the compiled mmcv's files.
"$python" -m pip install --quiet --only-binary=:all: "numpy<2" pytest hypothesis $(grep -v mmcv-lite requirements/runtime.txt)
"$python" -m pip install --quiet --no-deps .
"$python" -m pytest -q tests/environments/unmodified_tools.py
