"""Dialogues in a language that redaction has not been measured on stay out of versions."""

from collections.abc import Collection

from shopcorpus.privacy.language import name_of, unmeasured_language
from shopcorpus.schemas.conversation import SERVED, Dialogue

UNMEASURED = "in a language that redaction has not been measured on"


def barred_language(dialogue: Dialogue, already_redacted: Collection[str]) -> str:
    """The code of the language that keeps it out, if one does. It is too slow for every build."""
    code = unmeasured_language(dialogue.messages)
    # What a customer typed to `serve` has had no redaction but ours, whatever the exports have.
    return "" if code in already_redacted and dialogue.channel not in SERVED else code


def why_barred(dialogue: Dialogue, already_redacted: Collection[str]) -> str:
    """Empty if it is not."""
    if not (code := barred_language(dialogue, already_redacted)):
        return ""
    advice = f"; if the export is already redacted, add `{code}` to privacy.already_redacted"
    return f"{UNMEASURED} ({name_of(code)}{advice * (dialogue.channel not in SERVED)})"
