"""Zendesk's chats and messaging, whose whole transcript is one comment with names for authors."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from shopcorpus.ingest.readers.logs.cleaning import clean
from shopcorpus.ingest.readers.logs.threads import Piece, Post
from shopcorpus.schemas.conversation import Media, Message, Person

TRANSCRIPT = "transcript"
"""The author of such a comment."""

_STAMP = re.compile(r"(?<!\S)\((?:[\d/-]+ )?\d\d?:(\d\d):(\d\d)(?:\s?[AP]M)?\) (?=\*|.{1,80}:)")
_LINE = re.compile(r"([^*\n].{0,80}?)(?: uploaded: (.*)\s+URL: (\S+)(?s:.*)|:(?:\s|$)((?s:.*)))")
_HEADING = re.compile(r"(?:Conversation|Chat) with (.{1,80}?)(?:\s+URL: \S+)?|Chat started(?s:.*)")
_GUEST = re.compile(r"(?i)(?:web|mobile app|ios|android) user\b.*|visitor(?: \d+)?|customer")
_BOT = re.compile(r".*(?:Bot|\bAI\b.*|(?i:\b(?:chat)?bot|\bassistant))|Customer Service|System")
_SLOW = 20  # No bot keeps anyone waiting for so many seconds.


def split_transcripts(whole: Piece, staff: set[str]) -> bool:
    """Put each line in its transcript's place, and say whether a side had to be worked out."""
    has_log = any(post.id.startswith("chat ") for post in whole.posts)
    if not has_log and not any(post.author == TRANSCRIPT for post in whole.posts):
        return False
    posts: list[Post] = []
    for post in whole.posts:
        if post.author == TRANSCRIPT:
            posts += [] if has_log else _lines(post.message)
        elif heading := _HEADING.fullmatch(post.message.content):  # Which nobody said.
            whole.people.append(Person("user", heading[1] or ""))
        else:
            posts.append(post)
    whole.posts, lines = posts, [post for post in posts if post.id == TRANSCRIPT]
    known = {person.name.casefold() for person in whole.people if person.role == "user"}
    names = {line.author for line in lines}
    customers = {name for name in names if name.casefold() in known or _GUEST.fullmatch(name)}
    agents = {name for name in names if name.casefold() in staff}
    bots = {name for name in names - customers if _BOT.fullmatch(name)}
    unknown = names - customers - agents - bots
    if unknown and not customers:
        if len(unknown) > 1 or not agents:
            raise ValueError(
                "cannot tell which name in the transcript is the customer. Export the users or the "
                "conversation log too, or give each agent with --agent-role"
            )
        customers, unknown = unknown, set()
    slow = {line.author for line in lines if not line.message.automated}
    bots |= {name for name in unknown if name not in slow or name == lines[0].author}
    for line in lines:
        person = Person("user" if line.author in customers else "assistant", line.author)
        automated = line.author in bots
        line.message = replace(
            line.message, role=person.role, automated="bot" if automated else None
        )
        line.author = ""
        whole.people += [] if automated else [person]
    whole.people = [replace(p, name="") if _GUEST.fullmatch(p.name) else p for p in whole.people]
    return bool(unknown)


def _lines(transcript: Message) -> Iterator[Post]:
    """Their clock has no day and no zone, so they take the comment's time. Those that came at
    once are marked as a bot's, for now."""
    parts, last, then = _STAMP.split(transcript.content)[1:], "", 0
    for minute, second, rest in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if line := _LINE.match(rest.strip()):
            name, file, url, text = line.groups("")
            now, media = int(minute) * 60 + int(second), (Media(url, file),) if url else ()
            is_slow = last not in ("", name) and (now - then) % 3600 > _SLOW
            said = Message("user", clean(text.strip()), media=media, time=transcript.time)
            yield Post(said if is_slow else replace(said, automated="bot"), TRANSCRIPT, name)
            last, then = name, now
    if not parts:
        raise ValueError("the transcript has no line that starts with a time and a name")
