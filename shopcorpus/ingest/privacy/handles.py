"""User names and passwords, which have no form of their own."""

import re
from collections.abc import Iterator

from shopcorpus.ingest.privacy.lexicon import HAN, WORDS, lexicon
from shopcorpus.ingest.privacy.shop import Shop
from shopcorpus.ingest.privacy.text import SORTS, Find, label_before

_TOKEN = r"[A-Za-z0-9][A-Za-z0-9_]{1,40}(?:[.-][A-Za-z0-9_]{1,20}){0,3}"
_ANY = re.compile(rf"(?<![A-Za-z0-9_#$/.'’-]){_TOKEN}(?![A-Za-z0-9_'’])")
_MIXED = re.compile(r"(?<![\w#/.-])[A-Za-z]{2,30}(?:[\d_]|\.[A-Za-z]|(?<=[a-z])[A-Z])", re.ASCII)
_WHOLE = re.compile(_TOKEN)
_STATED = re.compile(
    r"(?:user ?name|user ?id|login(?: name)?|screen ?name|handle"
    r"|用户名|账号|帐号|昵称|微信号|微信(?=[是：])|会员名)"
    r"(?: [a-z']{1,12}){0,5}?(?: is| was| be| as| to|[:=：是为]| -| |(?<=[号名称]))"
    rf"[ :：\"'“*`]{{0,4}}(?=({_TOKEN}))",
    re.IGNORECASE,
)
_SECRET = re.compile(
    r"(?:password|passcode|密码)(?: [a-z]{1,12}){0,4}?(?: is| to|[:=：是为])[ :：\"'“]{0,3}"
    rf"([^\s\0\"'”，。{HAN}]{{3,63}}[^\s\0\"'”，。.,{HAN}])",
    re.IGNORECASE,
)
_MENTION = re.compile(r"(?<![^\s(])@([A-Za-z]\w{2,29})", re.ASCII)
_LETTERS = re.compile(r"[^\W\d_]+")
_SEGMENTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]")
_OPAQUE = re.compile(r"[0-9a-f-]{8,}|.*(?:\d+[a-z]+){2}.*", re.IGNORECASE | re.DOTALL)
_FILE_OR_SITE = re.compile(r"\.(?:com|net|org|co|io|html?|pdf|png|jpe?g|gif|csv|docx?)\b", re.I)


def stated_handles(text: str) -> Iterator[Find]:
    for match in _STATED.finditer(text):
        # An opaque customer id is stored as it is, so it must stay in the text too.
        is_id = match[0].lower().startswith(("user id", "userid"))
        if _could_be_handle(match[1]) and (names_someone(match[1]) or not is_id):
            yield *match.span(1), "username"


def answered_handles(text: str) -> Iterator[Find]:
    """User names in the answer to a request for one."""
    for match in _ANY.finditer(text):
        token = match[0]
        if token.isalpha():
            if SORTS[token] in "fc":
                continue
            alone = len(text.strip(" \0\n.,")) == len(token)
            odd = SORTS[token] in ("uUtTn" if alone else "u") or not (
                token[1:].islower() or token.isupper()
            )
        else:
            # Codes in capitals are account and order numbers.
            odd = token[0].isalpha() and not token.isupper()
        if odd and _could_be_handle(token) and label_before(text, match.start()) != "order":
            yield *match.span(), "username"


def evident_handles(text: str, shop: Shop) -> Iterator[Find]:
    """Tokens that are made of a name, or that are a known customer's id."""
    for match in _MIXED.finditer(text):
        whole = _WHOLE.match(text, match.start())
        if whole and not _FILE_OR_SITE.search(whole[0]):
            token = whole[0]
            if (spells_name(token) and not shop.sells([token.lower()])) or shop.has_customer(token):
                yield *whole.span(), "username"


def mentions(text: str, from_customer: bool) -> Iterator[Find]:
    for match in _MENTION.finditer(text):
        # A customer's post opens with the shop's own handle.
        if match.start() or not from_customer:
            yield *match.span(1), "username"


def secrets(text: str) -> Iterator[Find]:
    for match in _SECRET.finditer(text):
        if SORTS[match[1]] == "0" or not (match[1][1:].islower() or match[1].isupper()):
            yield *match.span(1), "secret"


def names_someone(identifier: str) -> bool:
    """Whether a customer id may spell a name. Numbers, hashes and `customer-17` do not."""
    words = [
        word
        for word in _LETTERS.findall(identifier.lower())
        if word not in WORDS["english"]["id_words"]
    ]
    if not identifier.isascii():
        return bool(words)
    return sum(map(len, words)) > 2 and not _OPAQUE.fullmatch(identifier[:200])


def _could_be_handle(token: str) -> bool:
    words = _LETTERS.findall(token.lower())
    if not words or len(token) < 3 or not WORDS["english"]["thing_ids"].isdisjoint(words):
        return False
    if token.isalpha():
        return SORTS[token.lower()] in "nut"
    if any(map(str.isdigit, token)) or "_" in token:
        return token[0].isalpha() or len(words[0]) > 2
    return any(SORTS[word] in "nu" for word in words)


def spells_name(token: str) -> bool:
    """Such as `jsmith84`, `anna_smith` and `AnnaK`."""
    if token.isupper() or "-" in token:
        return False
    words = [word.lower() for word in _SEGMENTS.findall(token)]
    if not 1 <= len(words) <= 3 or not names_someone(token):
        return False
    if " ".join(words) in WORDS["english"]["brands"]:
        return False
    sorts = "".join(SORTS[word] if len(word) > 1 else "i" for word in words)
    has_digit = any(map(str.isdigit, token))
    if len(words) > 1:
        if has_digit and "_" in token and re.fullmatch("[namu][nabmutp]{1,2}", sorts):
            return True
        return sorts in ("nn", "ni", "na", "nb", "an", "in") and SORTS[token] not in "NU"
    return has_digit and (sorts == "n" or (sorts in "ut" and _is_compound(words[0])))


def _is_compound(word: str) -> bool:
    """Such as `jsmith`, `annak` and `annasmith`."""
    known = lexicon()
    splits = ((word[:cut], word[cut:]) for cut in range(1, len(word)))
    return any(
        (len(left) == 1 and len(right) > 3 and right in known.names)
        or (len(left) > 2 and left in known.given and (len(right) == 1 or right in known.names))
        for left, right in splits
    )
