"""Finding things in JSON whose layout varies, by the names in `dialects.toml`."""

import re
import tomllib
from importlib.resources import files
from typing import Any

import msgspec

_TABLES = tomllib.loads(files(__package__).joinpath("dialects.toml").read_text(encoding="utf-8"))
PARTS: dict[str, str] = {
    name: kind for kind, names in _TABLES["parts"].items() for name in names.split()
}
LAYOUTS: list[str] = _TABLES["layouts"]
KEYS = {thing: tuple(paths.split()) for thing, paths in _TABLES["keys"].items()}


def decoded(value: Any) -> Any:
    """Exports hold JSON as text, and sometimes that text as JSON again."""
    while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            value = msgspec.json.decode(value)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            break
    return value


def pick(value: Any, *paths: str) -> Any:
    """What the first of these paths holds that is not empty."""
    for path in paths if isinstance(value, dict) else ():
        found = value.get(path)
        if found is None and "." in path:
            found = value
            for step in path.split("."):
                if isinstance(found, list) and found and step in ("0", "-1"):
                    found = found[int(step)]
                elif (found := found.get(step) if isinstance(found, dict) else None) is None:
                    break
        if found or found == 0:
            return found
    return None


def text_of(part: Any) -> str:
    if isinstance(part, list):
        return "\n".join(filter(None, map(text_of, part)))
    if isinstance(part, dict):
        return text_of(pick(part, *KEYS["text"]))
    return "" if part is None else str(part)


def schemas(tools: Any) -> tuple[dict[str, Any], ...]:
    """As an OpenAI `tools` array. A provider's own tools, such as web search, have no schema."""
    tools = decoded(tools)
    if isinstance(tools, list):
        return tuple(schema for tool in tools for schema in schemas(tool))
    if tools and not isinstance(tools, dict):
        raise ValueError("the tools are not JSON")
    if inner := pick(tools, "function_declarations", "functionDeclarations", "toolSpec"):
        return schemas(inner)
    if pick(tools, "function.name"):
        return ({"type": "function"} | tools,)
    if not pick(tools, "name"):
        return ()
    function = {key: tools[key] for key in ("name", "description") if tools.get(key) is not None}
    if parameters := pick(tools, *KEYS["parameters"]):
        function["parameters"] = _as_schema(decoded(parameters))
    strict = {"strict": True} if tools.get("strict") else {}
    return ({"type": "function", "function": function | strict},)


def _as_schema(parameters: Any) -> Any:
    """xLAM lists the bare parameters, with Python's types, as in `List[int], optional`."""
    is_bare = isinstance(parameters, dict) and "properties" not in parameters
    if not (is_bare and all(pick(own, "type") for own in parameters.values())):
        return parameters
    properties = {}
    for name, own in parameters.items():
        kind = re.split(r"\W", str(own["type"]).lower())[0]
        properties[name] = own | {"type": _TABLES["types"].get(kind, kind)}
    return {"type": "object", "properties": properties}
