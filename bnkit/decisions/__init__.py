"""Decision problems: the best strategy, and the network that results from following it.

`policies` solves by backward induction what it can. `strategies` searches the rest jointly, with tables from the
engine or with the branch and bound of `sweep`. `report` makes the answer, and `following` the network.
"""

from .following import following_best
from .report import decide, decide_given
