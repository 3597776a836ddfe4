"""What a link gives away: tokens, and details in its parameters."""

import base64
import re
from collections.abc import Iterator

from shopcorpus.privacy.cues import TOPICS, topics_of
from shopcorpus.privacy.fields import SOME_NAME, kind_of
from shopcorpus.privacy.text import KEEP, MASK, Find

_LINK = re.compile(
    r"(?P<site>(?:[a-z]{2,10}://|(?<![\w@.-])(?=www\.|[a-z\d.-]{1,80}/))"
    r"(?:[^\s/:@\0]{1,64}:(?P<password>[^\s/@\0]{1,64})@)?"
    r"(?:(?:[a-z\d-]{1,63}\.){1,6}[a-z]{2,24}|(?<=//)(?:\0+|localhost))"
    r"(?::\d{2,5})?)(?P<rest>(?:[/?#][!#-&*-;=?-~\0]*)?)",
    re.IGNORECASE,
)
_PART = re.compile(r"(?:(?P<key>[\w.\[\]-]{1,60})=)?(?P<value>[^/?#&;]+)")
_SECRET_KEY = re.compile(
    r"(?i)tok|key|secret|pass|pwd|auth|sess|sig|hash|otp|jwt|nonce|reset|verif|magic|credential|invite"
    r"|acces|acesso|zugang|ticket"
    r"|^(?:t|k|c|s|h|sid|tk|pw|code|codigo|chave|clave|cle|jeton)$"
)
_PRIVATE_PATH = re.compile(
    r"(?i)re?set|pass|verif|confirm|activ|aktiv|login|signin|magic|auth|token|unsub|abmeld|invit|recover"
    r"|recuper|redeem|gift|session|senha|redefin|restablec|reinit|mdp|acces|checkout|pay|/[rstlmv]/"
)
_PUBLIC_KEY = re.compile(
    r"(?i)utm_|campa|track|order|sku|product|item|variant|promo|coupon|discount|^ref|^lang"
)
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])|(?=.*[a-z][A-Z].*[a-z][A-Z])|\d{6}")
_SLUG = re.compile(r"(?:[a-z]{3,}[-_]){2}|.*\.(?:html?|php|pdf|png|jpe?g|gif|webp|mp4|mov)$")


def links(text: str) -> Iterator[Find]:
    """The site is kept. What is neither kept nor claimed here is left to the tagger."""
    for link in _LINK.finditer(text):
        if link["password"]:
            yield link.start(), link.start("password"), "username"
            yield *link.span("password"), "secret"
        else:  # A host that is already claimed leaves its port.
            yield link.start() + link["site"].rfind(MASK) + 1, link.end("site"), KEEP
        end = link.start("rest") + len(link["rest"].rstrip(".,:;!?*]"))
        for part in _PART.finditer(text, link.start("rest"), end):
            kind = _kind(part["key"], part["value"], text[link.start("rest") : part.start()])
            if kind or part["key"]:
                yield part.start() - 1, part.start("value"), KEEP
            if kind:
                yield *part.span("value"), kind


def _kind(key: str | None, value: str, path: str) -> str:
    if _hides_an_address(value):
        return "secret"
    if key and (kind := kind_of(key)) not in ("", "people", "things", "customer_id", SOME_NAME):
        return kind
    if _PUBLIC_KEY.search(key) if key else value.isdigit() and len(value) < 6:
        return KEEP
    if key and value.isdigit() and topics_of(key) & TOPICS["order"]:
        return KEEP
    is_opaque = len(value) > 4 and bool(_OPAQUE.match(value)) and not _SLUG.match(value)
    if key and _SECRET_KEY.search(key) and (is_opaque or (len(key) > 2 and len(value) > 3)):
        return "secret"
    is_mixed = value not in (value.lower(), value.upper())
    is_long = len(value) >= (12 if is_mixed else 24) and value != value.upper()
    return "secret" if is_opaque and (is_long or _PRIVATE_PATH.search(path)) else ""


def _hides_an_address(value: str) -> bool:
    """Newsletters put an e-mail address into their links as Base64."""
    try:
        decoded = base64.urlsafe_b64decode(value.replace("%3D", "=") + "==")
    except ValueError:
        return False
    return bool(re.search(rb"[\w.]{2}@[\w-]{2,63}\.[a-z]{2}", decoded))
