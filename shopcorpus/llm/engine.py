"""Batched, greedy generation in this process."""

from collections.abc import Sequence
from typing import Any

from shopcorpus.llm.chat import parse_reply, to_chat
from shopcorpus.llm.loading import load_model, load_tokenizer
from shopcorpus.schemas.conversation import Message

_BATCH_TOKENS = 12_000


class Engine:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model = model.eval()
        self._tokenizer = tokenizer

    def reply(
        self,
        conversations: Sequence[Sequence[Message]],
        tools: list[dict[str, Any]] | None = None,
        max_tokens: int = 256,
    ) -> list[Message]:
        """The next assistant message of each conversation."""
        prompts = [
            self._tokenizer.apply_chat_template(
                to_chat(messages), tools=tools, add_generation_prompt=True
            )["input_ids"]
            for messages in conversations
        ]
        size = max(1, _BATCH_TOKENS // max(map(len, prompts), default=1))
        batches = (prompts[start : start + size] for start in range(0, len(prompts), size))
        return [reply for batch in batches for reply in self._generate(batch, max_tokens)]

    def _generate(self, prompts: list[list[int]], max_tokens: int) -> list[Message]:
        inputs = self._tokenizer.pad(
            {"input_ids": prompts}, padding_side="left", return_tensors="pt"
        ).to(self._model.device)
        end = self._tokenizer.eos_token_id
        outputs = self._model.generate(
            **inputs,
            max_new_tokens=max_tokens,
            do_sample=False,
            repetition_penalty=1.0,  # Qwen's default would punish copying an id.
            eos_token_id=end,
            pad_token_id=end,
        )
        replies = []
        for tokens in outputs[:, inputs["input_ids"].shape[1] :].tolist():
            text = self._tokenizer.decode(tokens[: tokens.index(end)] if end in tokens else tokens)
            replies.append(parse_reply(text, finished=end in tokens))
        return replies


def open_engine(name: str) -> Engine:
    """Load a folder or a Hub model, onto the GPU if there is one."""
    tokenizer = load_tokenizer(name)
    import torch

    if torch.cuda.is_available():
        return Engine(load_model(name, "auto").to("cuda"), tokenizer)
    return Engine(load_model(name, "float32"), tokenizer)
