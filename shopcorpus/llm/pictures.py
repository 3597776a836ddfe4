"""The attachments of a message that a model is shown."""

from shopcorpus.llm.request import RequestError
from shopcorpus.schemas.conversation import Message


def pictures(message: Message) -> list[str]:
    """Their `data:` URLs. A link or a path is never followed, by us or by a server."""
    inline = [media.url for media in message.media if media.url.startswith("data:")]
    if not all(url.startswith("data:image/") for url in inline):
        raise RequestError("only images can be sent to a model")
    return inline
