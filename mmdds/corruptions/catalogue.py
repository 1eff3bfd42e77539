"""Which corruptions exist, and how they are grouped. It needs no torch, so names are checked at once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mmdds.errors import InputError, check_choice

_FAMILIES = {
    "noise": ("gaussian_noise", "shot_noise", "impulse_noise"),
    "blur": ("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    "weather": ("snow", "frost", "fog", "brightness"),
    "digital": ("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
    "held_out": ("speckle_noise", "gaussian_blur", "spatter", "saturate"),
    "extra": ("rain", "low_light", "super_resolution"),
}
FAMILY = {name: family for family, names in _FAMILIES.items() for name in names}
ALL = tuple(FAMILY)
STANDARD = ALL[:15]
SEVERITIES = (1, 2, 3, 4, 5)
GROUPS = {"standard": STANDARD, "all": ALL, **_FAMILIES}

# For RGB-thermal pairs: two faults of the rig, and the suffixes ("fog@thermal") that say which image is degraded.
PAIR_FAULTS = ("dropped", "misalignment")
MODALITIES = ("visible", "thermal", "both", "visible-only")


def split_modality(name: str) -> tuple[str, str]:
    corruption, _, modality = name.partition("@")
    check_choice("modality", modality or "visible", MODALITIES)
    return corruption, modality or "visible"


def needs_pair(name: str) -> bool:
    return name not in FAMILY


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


def chosen_cells(corruptions: str | Sequence[str] | None, severities: int | Sequence[int] | None) -> list[Cell]:
    levels = [severities] if isinstance(severities, int) else SEVERITIES if severities is None else severities
    if not levels:
        raise InputError("no severity was named")
    names = expand_names("standard" if corruptions is None else corruptions)
    # A dropped image is the same at every severity.
    return [
        Cell(name, level).checked()
        for name in names
        for level in sorted(set(levels))[: 1 if name.startswith("dropped") else None]
    ]
