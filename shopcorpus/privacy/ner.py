"""A named-entity model, as a second and much slower reader of what the tagger has left."""

from collections.abc import Sequence

from shopcorpus.errors import InputError
from shopcorpus.privacy.shop import Shop
from shopcorpus.privacy.text import Text

_PERSON = ("PER", "PERSON", "NAME")
_OVERLAP_TOKENS = 32


class NameModel:
    def __init__(self, name: str) -> None:
        try:
            import torch  # noqa: F401
            from transformers import logging, pipeline
        except ImportError as error:
            raise InputError(
                "`privacy.ner_model` needs torch and transformers. "
                "Install `shopcorpus[train]`, or leave the setting empty."
            ) from error
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            self._tag = pipeline(
                "token-classification", name, aggregation_strategy="first", stride=_OVERLAP_TOKENS
            )
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"`privacy.ner_model`: cannot load {name}. {cause}") from error
        labels = self._tag.model.config.id2label or {}
        if not any(label.upper().endswith(_PERSON) for label in labels.values()):
            raise InputError(
                f"`privacy.ner_model`: {name} has no label for people. "
                "Choose a named-entity model, such as dslim/bert-base-NER."
            )

    def examine(self, texts: Sequence[Text], shop: Shop) -> None:
        texts = [text for text in texts if any(map(str.isalpha, text.rest))]
        tagged = self._tag([text.original for text in texts]) if texts else []
        for text, entities in zip(texts, tagged, strict=True):
            for entity in entities:
                start, end = int(entity["start"]), int(entity["end"])
                is_person = entity["entity_group"].upper() in _PERSON
                if is_person and not shop.sells(text.original[start:end].lower().split()):
                    text.claim_rest([(start, end, "name")])
