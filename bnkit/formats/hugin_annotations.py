"""Annotations as the attributes of NET: `label`, `position`, and the `HR_` attributes of Hugin's own editor."""

import re
from collections.abc import Iterator, Mapping

from ..model import Model
from ..model.annotations import NETWORK, Annotation, Box, Markup
from .export import identifier
from .hugin_text import KEYWORDS, STRINGS, quoted, unquoted
from .properties import point

_NEVER_DETAILS = frozenset({"states", "name", "label", "position", "hr_desc"})
_NEVER_PROPERTIES = _NEVER_DETAILS | KEYWORDS | {"subtype", "state_values", "node_size"}
_EDITORS_OWN = re.compile(r"HR(UNTIME)?_.*|ID|software")
_PLAIN_VALUE = re.compile(r'(?:[^";%{}\ud800-\udfff]|"(?:[^"\\\ud800-\udfff]|\\["\\\w])*+")*+')


def as_annotations(
    attributes: Mapping[str, Mapping[str, str]], labels: Mapping[str, tuple[str, ...]]
) -> dict[str, Annotation]:
    found = {name: _annotation(name, own, labels.get(name, ())) for name, own in attributes.items()}
    size = point(attributes.get(NETWORK, {}).get("node_size", "")) or Box(0, 0)
    for name, box in _upside_down(found).items():
        found[name] = found[name]._replace(box=Box(box.left, box.top, size.left, size.top))
    return found


def as_attributes(model: Model) -> dict[str, str]:
    """The lines to add to the block of each annotated node, and of the network."""
    boxes = _upside_down(model.annotations)
    lines = {}
    for name, annotation in model.annotations.items():
        labels = model.node[name].labels if name in model.node else ()
        pairs = dict(_attributes(annotation, boxes.get(name), labels))
        lines[name] = "".join(f"  {key} = {value};\n" for key, value in pairs.items())
    return lines


def _annotation(name: str, attributes: Mapping[str, str], labels: tuple[str, ...]) -> Annotation:
    rest = {key.lower() if key.lower() in ("label", "position") else key: value for key, value in attributes.items()}
    title, comment = (unquoted(rest.pop(key, "")) for key in ("label", "HR_Desc"))
    box = point(rest.pop("position", ""))
    state_titles = [(label, unquoted(rest.pop(f"HR_State_{number}", ""))) for number, label in enumerate(labels)]
    properties, details = [], []
    for key, value in rest.items():
        if key.lower() in _NEVER_DETAILS:
            continue
        if STRINGS.fullmatch(value) and not _EDITORS_OWN.fullmatch(key):
            properties.append((key, unquoted(value)))
        else:
            details.append((key, value))
    return Annotation(
        "" if title == name else title,
        comment,
        box,
        tuple(pair for pair in state_titles if pair[1]),
        tuple(properties),
        (Markup("net", tuple(details)),) if details else (),
    )


def _attributes(annotation: Annotation, box: Box | None, labels: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if annotation.title:
        yield "label", quoted(annotation.title)
    if box:
        yield "position", f"({round(box.left)} {round(box.top)})"
    if annotation.comment:
        yield "HR_Desc", quoted(annotation.comment)
    titles = dict(annotation.state_titles)
    yield from ((f"HR_State_{number}", quoted(titles[label])) for number, label in enumerate(labels) if label in titles)
    for key, value in annotation.detail("net").attributes:
        # A .bnk file can hold any text here, and none of it may change the network.
        if identifier(key).lower() not in _NEVER_DETAILS and _PLAIN_VALUE.fullmatch(value):
            yield identifier(key), value
    for key, value in annotation.properties:
        word = identifier(key)
        yield (f"{word}_" if word.lower() in _NEVER_PROPERTIES else word), quoted(value)


def _upside_down(annotations: Mapping[str, Annotation]) -> dict[str, Box]:
    """Hugin's y runs upward. Mirroring within the drawing's own bounds is undone by doing it again."""
    boxes = {name: annotation.box for name, annotation in annotations.items() if annotation.box}
    tops = [box.top for box in boxes.values()]
    span = min(tops, default=0) + max(tops, default=0)
    return {name: box._replace(top=span - box.top) for name, box in boxes.items()}
