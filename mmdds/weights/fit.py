"""Whether a checkpoint fits a model."""

from mmengine.runner.checkpoint import load_state_dict
from torch import Tensor, nn

from mmdds.errors import InputError
from mmdds.safe_load import describe_misfit


def weights_of(checkpoint: dict, source: str) -> dict[str, Tensor]:
    weights = checkpoint.get("state_dict", checkpoint)
    if not any(isinstance(value, Tensor) for value in weights.values()):
        raise InputError(f"{source}: holds no weights that mmdds recognises")
    stripped = type(weights)((key.removeprefix("module."), value) for key, value in weights.items())
    if hasattr(weights, "_metadata"):  # versions, by which MMDetection's modules rename old keys
        stripped._metadata = weights._metadata
    return stripped


def load_strictly(model: nn.Module, checkpoint: dict, source: str) -> None:
    weights = weights_of(checkpoint, source)
    try:
        load_state_dict(model, weights, strict=True)
        faults = ""
    except RuntimeError as error:
        faults = describe_misfit(model.state_dict(), weights) or str(error)
    if faults:
        raise InputError(f"{source} does not fit the model: {faults}")
