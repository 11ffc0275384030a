"""Running WebPPL text in tests."""

from bnkit.languages import compilation_of
from bnkit.model import Program


def outputs(text):
    return [answer.to_json() for answer in compilation_of(Program(text, "webppl")).run()]


def distribution(text):
    [found] = outputs(text)
    return {value: chance for value, chance in found["distribution"].items() if chance}
