"""Imports point one way."""

import ast
import subprocess
import sys

import pytest

from tests.commands import ROOT

# A module may import from its own entry and from earlier ones.
LAYERS = [
    *("errors", "collector", "files", "prefetch", "process_group", "safe_load", "drawing", "config_files"),
    *("ops", "corruptions", "ddsrn", "stack", "datasets", "models", "weights", "evaluation", "engine", "plugin"),
    *("sweeps", "video", "cli", "__main__"),
]
WITHOUT_MM = LAYERS[: LAYERS.index("stack")]
# `build_predictor` has to register the components before it builds a config.
EXCEPTIONS = {("engine/inference/__init__.py", "plugin")}
MODULES = sorted(path for path in (ROOT / "mmdds").rglob("*.py") if path != ROOT / "mmdds/__init__.py")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_before_it(layer):
    paths = [path for path in MODULES if path.relative_to(ROOT / "mmdds").parts[0].removesuffix(".py") == layer]
    assert paths
    for path in paths:
        name = path.relative_to(ROOT / "mmdds").as_posix()
        for package, *rest in imported(path):
            assert not (layer in WITHOUT_MM and package in ("mmcv", "mmdet", "mmengine")), name
            if package == "mmdds" and rest and rest[0] != "__version__" and (name, rest[0]) not in EXCEPTIONS:
                assert LAYERS.index(rest[0]) <= LAYERS.index(layer), f"{name} imports {rest[0]}"


def test_every_module_is_in_a_layer():
    assert {path.relative_to(ROOT / "mmdds").parts[0].removesuffix(".py") for path in MODULES} == set(LAYERS)


def test_commands_without_tensors_start_without_torch():
    modules = "cli.sweep", "cli.convert", "cli.merge", "cli.compute_confidence_drop", "sweeps.report"
    code = "".join(f"import mmdds.{name};" for name in modules) + "import sys; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "False"
