"""Check for PyTorch and its companions, which only training needs. Importing this loads none of them."""

from importlib.util import find_spec

from senod_workers.learning import DatasetError

_PACKAGES = ("torch", "onnx", "safetensors", "huggingface_hub")


def require_training_extra() -> None:
    """Say how to install the training extra if any of it is missing."""
    if missing := [name for name in _PACKAGES if find_spec(name) is None]:
        raise DatasetError(
            f"this needs the training extra, and {', '.join(missing)} cannot be imported."
            " In senod's folder, run: pip install '.[train]'"
        )
