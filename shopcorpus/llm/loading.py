"""Loading a model and its tokenizer, which need the `train` extra."""

from importlib.util import find_spec
from typing import Any

from shopcorpus.errors import InputError
from shopcorpus.llm.chat import END_OF_TURN, TEMPLATE


def require_train_extra() -> None:
    if not all(map(find_spec, ["torch", "transformers", "trl", "peft", "llguidance"])):
        raise InputError(
            "Running or training a model needs the `train` extra. In a clone of shopcorpus, "
            "run `make install-train` or `pip install '.[train]'`."
        )


def load_tokenizer(name: str) -> Any:
    """The model's tokenizer with our chat template: some of their own drop tool calls.

    A model that we trained keeps the template that it was trained with.
    """
    tokenizer = _load("AutoTokenizer", name)
    if END_OF_TURN not in tokenizer.get_vocab():
        raise InputError(
            f"{name} has no {END_OF_TURN} token. Use a ChatML model, such as Qwen or SmolLM2."
        )
    if "message.train" not in str(tokenizer.chat_template):  # Only ours read that key.
        tokenizer.chat_template = TEMPLATE.read_text(encoding="utf-8")
    tokenizer.eos_token = END_OF_TURN
    return tokenizer


def load_model(name: str, dtype: str) -> Any:
    return _load("AutoModelForCausalLM", name, dtype=dtype)


def half_precision(config: dict[str, Any]) -> str | None:
    """What a GPU should run float32 weights in. bf16 would round away much of a short run."""
    overflows = config.get("model_type", "").startswith("gemma")
    return "float16" if config.get("dtype") == "float32" and not overflows else None


def load_config(name: str) -> Any:
    return _load("AutoConfig", name)


def sees_images(name: str) -> bool:
    return hasattr(load_config(name), "vision_config")


def load_vision_model(name: str, dtype: str) -> tuple[Any, Any]:
    """The model and its processor."""
    return _load("AutoModelForImageTextToText", name, dtype=dtype), load_processor(name)


def load_processor(name: str) -> Any:
    return _load("AutoProcessor", name)


def _load(loader: str, name: str, **options: object) -> Any:
    require_train_extra()
    import transformers

    transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, loader).from_pretrained(name, **options)
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().splitlines()[0]
        raise InputError(
            f"Cannot load the model {name}: {cause} Give a trained model, a folder or a Hub name."
        ) from error
