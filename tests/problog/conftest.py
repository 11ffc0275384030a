import pytest
from bnkit.compilers.problog import COMPILER, cycles

from bnkit.model import Program


@pytest.fixture
def run():
    """The first output of a program's text."""
    return lambda text, **options: COMPILER(Program(text, "problog", "test.pl")).run(**options)[0]


@pytest.fixture(params=["cheapest", "Elimination", "Spreading", "Sweep", "Worlds"])
def method(request, monkeypatch):
    """Prefer one method for cycles, wherever it applies."""
    if request.param != "cheapest":
        preferred = getattr(cycles, request.param)
        plan = preferred.plan

        def free_plan(circuit, census, component, seconds):
            if (found := plan(circuit, census, component, float("inf"))) and found.seconds < 0.05:
                found.seconds = 0.0
            return found

        monkeypatch.setattr(preferred, "plan", free_plan)
        # Small programs would leave nothing for the sweep.
        monkeypatch.setattr(cycles.sweep, "_FEW_NEIGHBOURS", 1)
