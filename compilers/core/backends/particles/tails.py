"""Looking along a continuous draw for a second peak of the posterior, such as the arm of `if (x > 5.5) factor(18)`."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator

from .reruns import Run, Runner


def peaks_along(runner: Runner, start: Run, address: Hashable) -> Iterator[tuple[Run, float]]:
    """On each side of a run's draw, the most probable run that lies beyond a dip in the posterior's density.

    Each comes with a log-weight that is between its own and the dip's, above which a chain stays on that peak.
    """
    number, prior = start.sites[address]
    ladder = prior.ladder()
    for side in ([x for x in ladder if x > number], [x for x in reversed(ladder) if x < number]):
        # Draws that a step makes necessary are kept for the next, or chance alone would make peaks.
        kept, last = dict(start.sites), start
        height, top = start.log_weight + prior.log_mass(number), -math.inf
        dip = found = None
        has_fallen = height == -math.inf
        for x in side:
            if (run := runner.probe(kept | {address: (x, prior)})) is None:
                break
            kept = run.sites | kept
            before, height = height, run.log_weight + run.rescored + prior.log_mass(x)
            if height < before:
                has_fallen, dip = True, None
            elif has_fallen and height > before:
                dip = dip or last
                if height > top:
                    top, floor = height, (dip.log_weight + run.log_weight) / 2
                    found = run, floor if floor < run.log_weight else -math.inf
            last = run
        if found:
            yield found
