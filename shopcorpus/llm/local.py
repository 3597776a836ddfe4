"""Batched generation in this process."""

import threading
from collections.abc import Sequence

from shopcorpus.llm.chat import to_chat
from shopcorpus.llm.choices import choice_of_text
from shopcorpus.llm.loading import load_model, load_tokenizer
from shopcorpus.llm.request import Reply, Request


class LocalEngine:
    def __init__(self, name: str) -> None:
        """Load a folder or a Hub model, onto the GPU if there is one."""
        self.identity = name
        self._tokenizer = load_tokenizer(name)
        import torch

        gpu = torch.cuda.is_available()
        self._model = load_model(name, "auto").to("cuda") if gpu else load_model(name, "float32")
        self._lock = threading.Lock()

    def complete(self, requests: Sequence[Request]) -> list[Reply]:
        with self._lock:
            return [self._generate(request) for request in requests]

    def _generate(self, request: Request) -> Reply:
        import torch

        inputs = self._tokenizer.apply_chat_template(
            to_chat(request.messages),
            tools=request.tools,
            add_generation_prompt=True,
            return_tensors="pt",
            **({"marker": request.marker} if request.marker else {}),
        ).to(self._model.device)
        end, length = self._tokenizer.eos_token_id, inputs["input_ids"].shape[1]
        torch.manual_seed(request.seed)
        choices, written = [], 0
        for _ in range(request.n):
            tokens = self._model.generate(
                **inputs,
                max_new_tokens=request.max_tokens,
                do_sample=request.temperature > 0,
                temperature=request.temperature or None,
                repetition_penalty=1.0,  # Qwen's default would punish copying an id.
                eos_token_id=end,
                pad_token_id=end,
            )[0, length:].tolist()
            text = self._tokenizer.decode([token for token in tokens if token != end])
            choices.append(choice_of_text(text, finished=end in tokens))
            written += len(tokens)
        return Reply(tuple(choices), prompt_tokens=length, completion_tokens=written)
