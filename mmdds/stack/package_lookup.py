"""`mmdet::` config bases without pkg_resources, which setuptools 82 removed."""

import sys
from importlib.util import find_spec
from pathlib import Path

from mmengine.utils import package_utils


def is_installed(package: str) -> bool:
    spec = find_spec(package)
    return spec is not None and spec.origin is not None


def get_installed_path(package: str) -> str:
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"{package} is not installed")
    return str(Path(spec.origin).parent)


def install() -> None:
    for replacement in (is_installed, get_installed_path):
        name = replacement.__name__
        original = getattr(package_utils, name)
        # MMEngine's modules import these by name, so each holds its own reference.
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith(("mmengine", "mmdet")) and vars(module).get(name) is original:
                setattr(module, name, replacement)
