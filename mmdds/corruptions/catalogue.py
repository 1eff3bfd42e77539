"""Which corruptions exist, and how they are grouped."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from torch import Tensor

from mmdds.corruptions import blur, digital, jpeg, light, noise, weather
from mmdds.corruptions.randomness import Randomness
from mmdds.errors import InputError, check_choice

# uint8 [B, 3, H, W], a level from 0 to 4 and randomness -> uint8, or floats on the 0-255 scale to be truncated.
Corruption = Callable[[Tensor, int, Randomness], Tensor]

_FAMILIES: dict[str, list[Corruption]] = {
    "noise": [noise.gaussian_noise, noise.shot_noise, noise.impulse_noise],
    "blur": [blur.defocus_blur, blur.glass_blur, blur.motion_blur, blur.zoom_blur],
    "weather": [weather.snow, weather.frost, weather.fog, light.brightness],
    "digital": [light.contrast, digital.elastic_transform, digital.pixelate, jpeg.jpeg_compression],
    "held_out": [noise.speckle_noise, blur.gaussian_blur, weather.spatter, light.saturate],
    "extra": [weather.rain, light.low_light, digital.super_resolution],
}
FUNCTIONS = {function.__name__: function for functions in _FAMILIES.values() for function in functions}
FAMILY = {function.__name__: family for family, functions in _FAMILIES.items() for function in functions}
ALL = tuple(FUNCTIONS)
STANDARD = ALL[:15]
SEVERITIES = (1, 2, 3, 4, 5)
GROUPS = {"standard": STANDARD, "all": ALL} | {
    family: tuple(name for name in ALL if FAMILY[name] == family) for family in _FAMILIES
}


# For RGB-thermal pairs: two faults of the rig, and the suffixes ("fog@thermal") that say which image is degraded.
PAIR_FAULTS = ("dropped", "misalignment")
MODALITIES = ("visible", "thermal", "both", "visible-only")


def split_modality(name: str) -> tuple[str, str]:
    corruption, _, modality = name.partition("@")
    check_choice("modality", modality or "visible", MODALITIES)
    return corruption, modality or "visible"


def needs_pair(name: str) -> bool:
    return name not in FUNCTIONS


def family(name: str) -> str:
    corruption, at, modality = name.partition("@")
    return FAMILY[corruption] + at + modality if corruption in FAMILY else "other"


class Cell(NamedTuple):
    """One corruption at one severity."""

    corruption: str
    severity: int

    @classmethod
    def parse(cls, text: str) -> "Cell":
        name, _, severity = text.rpartition(":")
        if not name or not severity.isdecimal():
            raise InputError(f"expected NAME:SEVERITY, such as fog:3, not {text!r}")
        return cls(name, int(severity)).checked()

    def checked(self) -> "Cell":
        check_choice("corruption", split_modality(self.corruption)[0], (*ALL, *PAIR_FAULTS))
        check_choice("severity", self.severity, SEVERITIES)
        return self


def expand_names(names: str | Iterable[str]) -> list[str]:
    """Corruption and group names -> corruption names, each once."""
    expanded: list[str] = []
    for name in [names] if isinstance(names, str) else names:
        group, modality = split_modality(name)
        check_choice("corruption", group, [*ALL, *PAIR_FAULTS, *GROUPS])
        expanded += [f"{member}@{modality}".removesuffix("@visible") for member in GROUPS.get(group, [group])]
    if not expanded:
        raise InputError("no corruption was named")
    return list(dict.fromkeys(expanded))
