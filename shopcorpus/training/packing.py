"""A batch as one sequence with no padding, in which a start that rows share is read once.

A bot's prompt and tool schemas are most of every row, and the two sides of a pair, or the episodes
on one problem, have still more in common. Each token sees just what it would in its own row.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, wraps
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

IGNORED = -100
PACKED = ("gemma3_text", "llama", "mistral", "qwen2", "qwen3", "qwen3_moe", "smollm3")
"""Their layers mix tokens only by causal attention, which `_attend` takes over."""

_NAME = "shopcorpus_packed"
_SHORTEST_SHARED = 32
"""Fewer tokens are read again, since each stretch costs a pass over the keys before it."""

Tokens = NDArray[np.integer[Any]]


class Pack:
    """Rows as stretches of tokens, laid end to end. Each stretch goes on from an earlier one."""

    def __init__(self, rows: Sequence[Tokens]) -> None:
        self.stretches: list[Tokens] = []
        self.paths: list[Tokens] = []
        """For each stretch, the places of all the tokens up to its end."""
        self.places: dict[int, Tokens] = {}
        """The same for each row."""
        self.size = 0
        self._add(dict(enumerate(rows)), np.arange(0))

    def _add(self, rows: dict[int, Tokens], path: Tokens) -> None:
        first, *others = rows.values()
        agreed = min((_common(first, other) for other in others), default=len(first))
        if agreed - len(path) >= (_SHORTEST_SHARED if others else 1):
            self.stretches.append(stretch := first[len(path) : agreed])
            path = np.concatenate([path, self.size + np.arange(len(stretch))])
            self.paths.append(path)
            self.size += len(stretch)
        if not others:
            self.places |= dict.fromkeys(rows, path)
            return
        branches: dict[int, dict[int, Tokens]] = defaultdict(dict)
        for number, row in rows.items():  # A row that ends here is a branch of its own.
            branches[int(row[agreed]) if agreed < len(row) else -1 - number][number] = row
        for branch in branches.values():
            self._add(branch, path)

    @property
    def keys(self) -> int:
        """How many keys all the stretches look back over."""
        return sum(map(len, self.paths))


def can_pack(config: Any) -> bool:
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type")
    return (
        config.model_type in PACKED
        and not config.attention_dropout
        and not getattr(config, "attn_logit_softcapping", None)
        and rope not in ("dynamic", "longrope")  # These change with the longest row of the batch.
    )


def pack_batches(model: Any) -> None:
    """Wrap the fused head that a TRL trainer has given this model, whatever the method.

    Only the tokens that take loss go through the output layer, which TRL does only on a GPU.
    """
    fused, packs = model.forward, can_pack(model.config)
    if packs:
        model.set_attn_implementation(_NAME)

    @wraps(fused)
    def forward(*args: Any, **inputs: Any) -> Any:
        if not inputs.get("fused_lm_head"):
            return fused(*args, **inputs)
        labels, ids = inputs.pop("labels")[:, 1:], inputs["input_ids"]
        wanted = labels != IGNORED
        wanted[0, -1] = True  # With no position at all there would be nothing to differentiate.
        if packs:
            packed, places = _packed(ids, inputs.pop("attention_mask"))
            inputs |= packed
        else:
            places = torch.arange(ids.numel(), device=ids.device).view_as(ids)

        def narrow(module: Any, args: Any, output: Any) -> None:
            hidden = output.last_hidden_state.flatten(0, 1)
            output.last_hidden_state = hidden.index_select(0, places[:, :-1][wanted])[None]

        with model.base_model.register_forward_hook(narrow):
            output = fused(*args, **inputs, shift_labels=labels[wanted][None])
        for name, values in list(output.items()):
            if isinstance(values, torch.Tensor) and values.dim() == 2:
                output[name] = values.new_zeros(labels.shape).masked_scatter(wanted, values)
        return output

    model.forward = forward


def _packed(ids: torch.Tensor, mask: torch.Tensor) -> tuple[dict[str, Any], torch.Tensor]:
    """The model's inputs, and the place among them of each token of the padded batch."""
    real = mask.bool().cpu().numpy()
    pack = Pack([row[kept] for row, kept in zip(ids.cpu().numpy(), real, strict=True)])
    places = np.zeros(real.shape, np.int64)
    places[real] = np.concatenate([pack.places[number] for number in range(len(real))])
    ends = zip(pack.stretches, map(len, pack.paths), strict=True)
    positions = [np.arange(end - len(stretch), end) for stretch, end in ends]
    inputs = {
        "input_ids": _joined(pack.stretches, ids.device)[None],
        "position_ids": _joined(positions, ids.device)[None],
        "layout": _Layout(pack, ids.device),
    }
    return inputs, torch.from_numpy(places).to(ids.device)


class _Layout:
    """A pack as attention needs it, made once for all the layers."""

    def __init__(self, pack: Pack, device: torch.device) -> None:
        self.seen = _joined(pack.paths, device)
        self.queries, self.keys = list(map(len, pack.stretches)), list(map(len, pack.paths))

    @cached_property
    def bounds(self) -> tuple[Any, ...]:
        sums = (np.cumsum([0, *lengths], dtype=np.int32) for lengths in (self.queries, self.keys))
        starts = (torch.from_numpy(each).to(self.seen.device) for each in sums)
        return *starts, max(self.queries), max(self.keys)


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: None,
    *,
    layout: _Layout,
    scaling: float,
    sliding_window: int | None = None,
    **_: object,
) -> tuple[torch.Tensor, None]:
    # Under autocast, only the values are still in bf16 here. All become (token, head, width).
    query, key, value = (each[0].transpose(0, 1).to(value.dtype) for each in (query, key, value))
    key, value = key.index_select(0, layout.seen), value.index_select(0, layout.seen)
    if query.is_cuda and query.dtype == torch.bfloat16:
        window = (sliding_window - 1 if sliding_window else -1, 0)
        output = varlen_attn(
            query, key, value, *layout.bounds, scale=scaling, window_size=window, enable_gqa=True
        )
    else:
        parts = query.split(layout.queries), key.split(layout.keys), value.split(layout.keys)
        stretches = zip(*parts, strict=True)
        output = torch.cat([_attend_one(*each, scaling, sliding_window) for each in stretches])
    return output[None], None


def _attend_one(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float, window: int | None
) -> torch.Tensor:
    visible, before = None, len(key) - len(query)
    if before or window:
        visible = query.new_ones((len(query), len(key)), dtype=torch.bool).tril_(before)
        visible = visible.triu_(before - window + 1) if window else visible
    heads = (each.transpose(0, 1)[None] for each in (query, key, value))
    output = scaled_dot_product_attention(
        *heads, visible, is_causal=visible is None, scale=scale, enable_gqa=True
    )
    return output[0].transpose(0, 1)


def _common(one: Tokens, other: Tokens) -> int:
    shortest = min(len(one), len(other))
    differing = np.flatnonzero(one[:shortest] != other[:shortest])
    return int(differing[0]) if len(differing) else shortest


def _joined(parts: Sequence[Tokens], device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.concatenate(parts)).to(device)


AttentionInterface.register(_NAME, _attend)
