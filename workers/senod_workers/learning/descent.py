"""What the networks share in PyTorch: the device, the precision, and the calcification networks' gradient descent."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

from senod_workers.arrays import Values


@cache
def device() -> torch.device:
    """Return the GPU if there is one, or else the processor."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(values: Values) -> Tensor:
    """Return a copy of an array as single floats on the device."""
    return torch.tensor(values, dtype=torch.float32, device=device())


def half_precision(on: torch.device) -> torch.autocast:
    """Return the context in which a network runs in bfloat16, if the device is quick at that."""
    if on.type == "cuda":
        is_quick = torch.cuda.is_bf16_supported()
    else:
        is_quick = any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)
    return torch.autocast(on.type, torch.bfloat16, enabled=is_quick)


def descend(
    loss: Callable[[], Tensor],
    matrices: Sequence[Tensor],
    others: Sequence[Tensor],
    *,
    steps: int,
    rate: float,
    decay: float,
    on_step: Callable[[], None] = lambda: None,
) -> None:
    """Lower the loss of one new batch after another, by changing the hidden layers' `matrices` and the `others`.

    The matrices move by Muon, which needs about a third of the steps of AdamW. AdamW moves the rest.
    """
    torch.set_num_threads(1)  # sums in a fixed order make the fit repeatable, and each fold has a thread of its own
    for parameter in (*matrices, *others):
        parameter.requires_grad_()
    optimisers = [
        torch.optim.Muon(matrices, rate, weight_decay=decay, momentum=0.9, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, rate, betas=(0.9, 0.99), weight_decay=0),
    ]
    for step in range(steps):
        loss().backward()
        torch.nn.utils.clip_grad_norm_([*matrices, *others], 2.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / (0.08 * steps + 1), 1 - step / steps)
            optimiser.step()
            optimiser.zero_grad()
        on_step()
    for parameter in (*matrices, *others):
        parameter.requires_grad_(False)
