"""WhatsApp's "Export chat", from Android or iOS. It names senders, and not their sides."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache

from msgspec.structs import replace

from shopcorpus.errors import InputError
from shopcorpus.ingest.dates import Order, infer_date_order, parse_time
from shopcorpus.ingest.reader import Reader, ReadOptions
from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.threads import Piece, Post, dialogue
from shopcorpus.ingest.readers.logs.words import ROLES
from shopcorpus.ingest.source import Source
from shopcorpus.schemas.conversation import Media, Message, Person
from shopcorpus.schemas.row import Reject, Row

log = logging.getLogger(__name__)

# iOS puts this mark before whatever the app wrote itself, in any language.
_APP = "\u200e"
_DIRECTIONS = re.compile("[\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_STAMP = re.compile(
    r"^\u200e*(?P<ios>\[)?(?P<day>\d{1,4}[./-] ?\d\d?[./-] ?\d{1,4})(?P<before>[^\d\n]{1,14})"
    r"(?P<clock>\d\d?[:.]\d\d(?:[:.]\d\d)?)(?P<after>[^\d\n:]{0,14}?)(?(1)\]|(?: [-–]|:)) ",
    re.MULTILINE,
)
_HALF_DAY = re.compile(
    r"(?i)(p\.?\s?m|下午|晚上|午後|오후|م|nachm)|a\.?\s?m|上午|凌晨|午前|오전|ص|nachts"
)
_SAID = re.compile(r'([^\n"“„«]{1,80}?):(?: |$)(.*)', re.DOTALL)
_MEDIA = re.compile(
    r"(?:^.* • .*)?<\w[\w ]*: ([^>\n]+\.\w{2,4}) ?>"
    r"|^(.+\.\w{2,4}) \((?:\w* ?(?:attached|adjunto|anexado|angehängt|joint|allegato|附件)\w*"
    r"|(?<=-WA\d{4}\.\w{3} \()[\w ]+)\)$"
    r"|^<[^\W\d][\w ]+>$|(?:^.* • .*)?\b(?:image|video|audio|sticker|GIF|document|card) omitted$",
    re.MULTILINE,
)
_EDITED = re.compile(r"(?i) ?\u200e?<[^<>\n]*(?:edit|bearbeitet|modifi|bewerkt|编辑)[^<>\n]*>$")
_UNSAID = re.compile(
    r"(?i)null|missed (?:voice|video) call|messages and calls are end-to-end encrypted.*"
    r"|this message was deleted|you deleted this message|se eliminó este mensaje|mensagem apagada"
    r"|eliminaste este mensaje|diese nachricht wurde gelöscht|du hast diese nachricht gelöscht"
    r"|ce message a été supprimé|vous avez supprimé ce message|(?:此|这条)消息已删除"
    r"|você apagou esta mensagem|esta mensagem foi apagada|(?:ligação|chamada) de \w+ perdida"
    r"|(?:video)?llamada(?: de voz)? perdida|verpasster \w+anruf|appel \w+ manqué|未接..通话"
)
_PARTNER = re.compile(r"(?i)whatsapp.*? (?:-|with|mit|co[nm]|avec|met) (.+?)(?: ?\(\d+\))?\.\w+$")
# A customer who writes after so long a silence has a new matter.
_SILENCE = timedelta(days=7)
# The file's own name is the customer's, so it is not stored.
_FILE = "whatsapp.txt"
_day = lru_cache(64)(parse_time)


def _detect(source: Source) -> bool:
    with source.open() as file:
        head = file.read(400).decode(source.charset, "ignore") if source.suffix == ".txt" else ""
    return bool(_STAMP.search(_DIRECTIONS.sub("", head)))


def senders(source: Source) -> set[str]:
    """Who writes in a file, if it is a chat."""
    return {sender for _, sender, _ in _messages(source)} if _detect(source) else set()


def _read(sources: Sequence[Source], options: ReadOptions) -> Iterator[Row]:
    seen = [{(sender, stamp["day"]) for stamp, sender, _ in _messages(s)} for s in sources]
    chats = {frozenset(sender for sender, _ in pairs) for pairs in seen}
    regulars = Counter(name for names in chats if len(names) > 1 for name in names)
    usual = infer_date_order(day for pairs in seen for _, day in pairs)
    signs = set()
    for file, (source, pairs) in enumerate(zip(sources, seen, strict=True), 1):
        order = options.date_order or infer_date_order(day for _, day in pairs) or usual
        try:
            sign, shop = _shop(source, {name for name, _ in pairs}, regulars, options.agent_roles)
            for chat in _chats(source, shop, order):
                yield dialogue("whatsapp", f"{chat.customer_id} {chat.started_at}", chat, options)
            signs.add(sign)
        except ValueError as fault:
            if len(sources) == 1:
                raise InputError(f"{source}: {fault}.") from None
            log.warning("%s is file %d, which was not read.", source, file)
            yield Reject.of("ingest", f"file {file}: {fault}", _FILE, None)
    for sign in sorted(signs - {""}):
        log.warning("WhatsApp: the shop is the sender %s. If not, give --agent-role.", sign)


def _shop(
    source: Source, names: set[str], regulars: Counter[str], given: Sequence[str]
) -> tuple[str, set[str]]:
    """The sign that shows which senders are the shop, and those."""
    named = {name for name in names if _bare(name) in map(_bare, given)}
    if named or (given and len(names) < 2):
        return "", named
    partner = _PARTNER.search(source.name) or _PARTNER.search(source.path.name)
    others = {name for name in names if partner and _bare(name) != _bare(partner[1])}
    shoplike = {name for name in names if "assistant" in map(ROLES.get, name.lower().split())}
    signs = {
        "who recurs in other chats": {name for name in names if regulars[name] > 1},
        "whom the file is not named after": others,
        "whose name has a word such as shop or support": shoplike,
    }
    found = {sign: shop for sign, shop in signs.items() if len(shop) == 1}
    # The signs must agree. And in a group, any of the others may be staff too.
    if len(set().union(*found.values())) == 1 and len(names) < 3 and not given:
        return next(iter(found.items()))
    raise ValueError("cannot tell which senders are the shop. Add --agent-role NAME for each")


def _chats(source: Source, shop: set[str], order: Order) -> list[Piece]:
    chats: list[Piece] = []
    last = None
    for stamp, sender, message in _messages(source):
        time, person = _time(stamp, order), Person("assistant" if sender in shop else "user")
        if not last or (person.role == "user" and time - last > _SILENCE):
            chats.append(Piece(started_at=time, channel="whatsapp", source=_FILE))
        chat, last = chats[-1], time
        chat.posts.append(Post(replace(message, role=person.role, time=time)))
        detail = "phone" if _bare(sender).isdigit() else "name"
        chat.people.append(replace(person, **{detail: sender}))
        chat.customer_id = chat.customer_id or (None if sender in shop else sender)
    return chats


def _messages(source: Source) -> Iterator[tuple[re.Match[str], str, Message]]:
    """Each with its stamp and sender. Notices and deleted messages are passed over."""
    text = _DIRECTIONS.sub("", source.text())
    stamps = list(_STAMP.finditer(text))
    for stamp, end in zip(stamps, [*(s.start() for s in stamps[1:]), len(text)], strict=False):
        if not (said := _SAID.match(text, stamp.end(), end)):
            continue
        body = _EDITED.sub("", said[2].strip())
        words = body.replace(_APP, "").strip()
        media = tuple(Media("", file[1] or file[2] or "") for file in _MEDIA.finditer(words))
        if not media and stamp["ios"] and stamp[0].startswith(_APP) and _APP in body:
            caption = body.partition(_APP)[0]  # Or a document's name and a dot.
            words, media = "" if caption.endswith(" • ") else caption, (Media(""),)
        elif not media and stamp["ios"] and body.startswith(_APP):
            continue
        if media or (words and not _UNSAID.fullmatch(words.removesuffix("."))):
            sender = " ".join(said[1].strip(_APP).removeprefix("~").split())
            yield stamp, sender, Message("user", clean(_MEDIA.sub("", words).strip()), media=media)


def _time(stamp: re.Match[str], order: Order) -> datetime:
    hour, minute, second, *_ = (*map(int, re.split("[:.]", stamp["clock"])), 0)
    if half := _HALF_DAY.search(stamp["before"] + stamp["after"]):
        hour = hour % 12 + 12 * bool(half[1])
    if not (day := _day(stamp["day"].replace(" ", ""), order)):
        raise ValueError("a message has no date")
    return day + timedelta(hours=hour, minutes=minute, seconds=second)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold() or name


READER = Reader(name="whatsapp", detect=_detect, read=_read)
