import pytest

from bnkit.languages import compilation_of
from bnkit.model import Program


@pytest.fixture
def run():
    def outputs(text, language="church", *, seed=0, sample=False):
        return compilation_of(Program(text, language, seed=seed)).run(sample=sample)

    return outputs


@pytest.fixture
def shares(run):
    """The last output, as the probability of each value that has any."""
    return lambda *text: {label: p for label, p in run(*text)[-1].to_json()["distribution"].items() if p}
