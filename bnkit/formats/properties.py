"""The properties of BIF and XMLBIF: free text such as `position = (73, 165)`. JavaBayes keeps evidence there."""

import re
from collections.abc import Iterable, Iterator

from ..model import spell
from ..model.annotations import Annotation, Box
from .draft import Draft, Place

_PROPERTY = r'(?s)([^="]+?)\s*=\s*(.*)|([^\s:]*):?\s*(.*)'
_NUMBER = r"\s*(-?[0-9]{1,9}(?:\.[0-9]*)?)\s*"
_POINT = rf"\s*\({_NUMBER}[,\s]{_NUMBER}\)\s*"
_MEANINGFUL = ("observed", "position", "description", "comment")


def split_property(text: str) -> tuple[str, str]:
    """The key and the value of `key = value` or `key value`."""
    match = re.match(_PROPERTY, text.strip())
    assert match
    return (match[1], match[2]) if match[1] else (match[3], match[4])


def observe(draft: Draft[Place], name: str, pair: tuple[str, str], place: Place) -> None:
    """Take the evidence, if this property of a node states any."""
    if name in draft.labels and _is_evidence(pair, draft.labels[name]):
        draft.observe(name, pair[1], place)


def point(text: str) -> Box | None:
    match = re.fullmatch(_POINT, text)
    return Box(float(match[1]), float(match[2])) if match else None


def as_annotation(pairs: Iterable[tuple[str, str]], name: str, labels: tuple[str, ...]) -> Annotation:
    """aGrUM keeps a title as `description`, and repeats the name there if it has none."""
    title, comment, box, others = "", "", None, []
    for key, value in pairs:
        if key == "description" and not title:
            title = "" if value == name else value
        elif key == "comment" and not comment:
            comment = value
        elif key == "position" and not box and point(value):
            box = point(value)
        elif key and not (labels and _is_evidence((key, value), labels)):
            others.append((key, value))
    return Annotation(title, comment, box, properties=tuple(others))


def as_properties(annotation: Annotation) -> Iterator[tuple[str, str]]:
    """A property from another format is renamed where its key would mean something here."""
    if annotation.title:
        yield "description", annotation.title
    if annotation.comment:
        yield "comment", annotation.comment
    if annotation.box:
        yield "position", f"({spell(round(annotation.box.left, 12))}, {spell(round(annotation.box.top, 12))})"
    for key, value in annotation.properties:
        word = "_".join(re.findall(r"[^\W_]+", key)) if re.search(r"\W|^_", key) else key
        yield (f"{word}_" if word.lower() in _MEANINGFUL else word or "property"), value


def _is_evidence(pair: tuple[str, str], labels: tuple[str, ...]) -> bool:
    """`observed` alone, or with a truth value that is not a state, says only whether the node can be observed."""
    key, value = pair
    return key.lower() == "observed" and (value in labels or value.lower() not in ("", "true", "false"))
