"""Finding the shipped configs."""

from pathlib import Path

from mmdds.errors import InputError, check_choice
from mmdds.files import PathLike

_IN_WHEEL = Path(__file__).with_name("configs")
CONFIG_ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[1] / "configs"


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(CONFIG_ROOT.glob("[!_]*/[!_]*.py"))}


def find_config(config: PathLike) -> str:
    """A path, or the file stem of a shipped config -> a path. `mmdet::` names pass through."""
    name, shipped = str(config), shipped_configs()
    if Path(name).is_file() or name.startswith("mmdet::"):
        return name
    if name.removeprefix("configs/") in (str(path.relative_to(CONFIG_ROOT)) for path in shipped.values()):
        name = Path(name).stem
    elif Path(name).suffix in (".py", ".pth", ".pt", ".yml", ".yaml", ".json") or "/" in name:
        raise InputError(f"{name}: no such config file")
    check_choice("config", name, shipped)
    return str(shipped[name])
