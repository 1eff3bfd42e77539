from pathlib import Path

from setuptools import find_namespace_packages, setup

ROOT = Path(__file__).parent


def requirements(name):
    return (ROOT / "requirements" / f"{name}.txt").read_text().split()


config_folders = [f"mmdds.configs.{name}" for name in find_namespace_packages("configs", exclude=["*__pycache__"])]
setup(
    packages=[*find_namespace_packages(include=["mmdds*"], exclude=["*__pycache__"]), "mmdds.configs", *config_folders],
    package_dir={"mmdds": "mmdds", "mmdds.configs": "configs"},
    package_data={"": ["*.jinja", "py.typed"]},
    install_requires=requirements("runtime"),
    extras_require={"dev": requirements("dev")},
)
