"""On a CPU, TRL puts every position through the output layer, even those that take no loss.

Most of an agent's tokens are prompts and tool results, and that layer is large in a small model.
"""

from functools import wraps
from typing import Any

import torch
from torch.nn.functional import pad

IGNORED = -100


def score_only_labels(model: Any) -> None:
    """Wrap the fused head that a TRL trainer has given this model. No result changes."""
    fused = model.forward

    @wraps(fused)
    def forward(*args: Any, **inputs: Any) -> Any:
        if not inputs.get("fused_lm_head"):
            return fused(*args, **inputs)
        labels = inputs.pop("labels")[:, 1:]
        wanted = (labels != IGNORED).any(0)
        wanted[-1] = True  # With no position at all there would be nothing to differentiate.

        def narrow(module: Any, args: Any, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state[:, pad(wanted, (0, 1))]

        with model.base_model.register_forward_hook(narrow):
            output = fused(*args, **inputs, shift_labels=labels[:, wanted])
        for name, values in list(output.items()):
            if isinstance(values, torch.Tensor) and values.dim() == 2:
                output[name] = values.new_zeros(labels.shape).masked_scatter(wanted, values)
        return output

    model.forward = forward
