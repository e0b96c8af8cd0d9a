"""Fit the parts of a calcification model.

`fitter` cross-validates, and fits the stages in the detector's order: `svm`, `speck_networks`, `certainties`,
`cluster_network` and `score`. The cluster network's layers are in `resnet`, and what it learns from is in `batches`.
The networks' modules load PyTorch, so call `require_training_extra` before importing one.
"""

from importlib.util import find_spec

from senod_workers.learning import DatasetError

__all__ = ["batches", "cluster_network", "fitter", "require_training_extra", "resnet", "score"]

_PACKAGES = ("torch", "onnx", "safetensors", "huggingface_hub")


def require_training_extra() -> None:
    """Say how to install the training extra if any of it is missing."""
    if missing := [name for name in _PACKAGES if find_spec(name) is None]:
        raise DatasetError(
            f"this needs the training extra, and {', '.join(missing)} cannot be imported."
            " In senod's folder, run: pip install '.[train]'"
        )
