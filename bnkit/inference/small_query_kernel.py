"""Variable elimination for small queries, as plain loops for Numba. See `small_queries`.

It has the stages of the planner and executor: prune, order, make a tree of joins in pairs, and run them. A tensor is a
row of `tensors`, and its axes, from the fastest to the slowest, are a run of rows of `axes`.
"""

from __future__ import annotations

import numpy as np

from ..jit import compiled
from ..model import FloatArray, IntArray
from .small_joins import (
    ADJOINT,
    ALONG,
    BUCKET,
    END,
    ENTRIES,
    FIRST,
    HOLDERS,
    HOME,
    KEPT,
    LEFT,
    MARK,
    MAX_AXES,
    NEXT,
    RANK,
    RIGHT,
    SIZE,
    START,
    STRIDE,
    VARIABLE,
    ZERO,
    borrowing,
    run,
)

_STATES, _FAMILY_START, _FAMILY_END, _TABLE = range(4)
"""The rows of `nodes`."""
_UNSEEN, _FREE = -2, -1
_NEVER = 1 << 62
"""The score of a variable that is a target, or has been eliminated."""
_CANDIDATES = 8  # For the next join of a bucket. To try all would take quadratic time at a hub.
_WORK_PER_ENTRY = 6
"""To move an entry takes as long as so many multiplications."""


@compiled
def solve(
    nodes: IntArray,
    members: IntArray,
    tables: FloatArray,
    question: IntArray,
    targets: int,
    max_factors: int,
    work_per_factor: int,
) -> tuple[FloatArray, float]:
    """The flat posterior and the probability of the evidence, which is 0 if the query is declined.

    `question` holds `targets` variables and then pairs of a variable and its state. With -1 targets, the posterior is
    every variable's marginal, end to end. The last entry of `tables` is 1.
    """
    everything, targets = targets < 0, max(targets, 0)
    state, relevant = np.empty(nodes.shape[1], np.int64), np.empty(nodes.shape[1], np.int64)
    count = _prune(nodes, members, question, targets, everything, state, relevant)
    if not 0 < count <= max_factors or targets > MAX_AXES:
        return np.empty(0), 0.0
    # Unobserved variables are numbered afresh, the targets first, and a state of -1 - n stands for the number n.
    free, variables = np.empty((count + 1, 8), np.int64), ZERO
    for factor in range(count):
        if state[relevant[factor]] == _FREE:
            state[relevant[factor]], free[variables, SIZE] = -1 - variables, nodes[_STATES, relevant[factor]]
            variables += 1
    tensors = np.empty(((8 if everything else 3) * count + 4, 8), np.int64)
    axes, end = np.empty((len(tensors) * MAX_AXES, 2), np.int64), 0
    for factor in range(count):
        variable, first, stride, entries = relevant[factor], end, 1, 1
        tensors[factor, START] = nodes[_TABLE, variable]
        for position in range(nodes[_FAMILY_END, variable] - 1, nodes[_FAMILY_START, variable] - 1, -1):
            member = members[position]
            if state[member] >= 0:
                tensors[factor, START] += stride * state[member]
            elif end - first == MAX_AXES:
                return np.empty(0), 0.0
            else:
                axes[end, VARIABLE], axes[end, STRIDE] = -1 - state[member], stride
                end, entries = end + 1, entries * nodes[_STATES, member]
            stride *= nodes[_STATES, member]
        tensors[factor, FIRST], tensors[factor, END], tensors[factor, ENTRIES] = first, end, entries
    # After the factors comes the number 1, with which a tensor that is alone in its bucket is joined.
    tensors[count, FIRST] = tensors[count, END] = end
    tensors[count, ENTRIES], tensors[count, START] = 1, len(tables) - 1

    budget = count * work_per_factor
    if not _order(tensors, axes, free, count, variables, targets, _WORK_PER_ENTRY * budget):
        return np.empty(0), 0.0
    root = _build_tree(tensors, axes, free, count, variables, targets, budget)
    if root < 0:
        return np.empty(0), 0.0
    last = _add_marginals(tensors, axes, free, count, variables, root) if everything else root
    room = run(tables, tensors, axes, free, count, variables, last)

    total, length = 0.0, 0
    for entry in range(tensors[root, ENTRIES]):
        total += room[tensors[root, START] + entry]
    for variable in range(len(state) if everything else 0):
        length += nodes[_STATES, variable]
    table, place = np.zeros(length if everything else tensors[root, ENTRIES]), 0
    for variable in range(len(state) if everything else 0):
        if state[variable] >= 0:
            table[place + state[variable]] = 1.0
        else:
            start = tensors[free[-1 - state[variable], HOME], START]
            for entry in range(nodes[_STATES, variable]):
                table[place + entry] = room[start + entry] / total
        place += nodes[_STATES, variable]
    if not everything:
        for axis in range(tensors[root, FIRST], tensors[root, END]):
            free[axes[axis, VARIABLE], ALONG] = axes[axis, STRIDE]
        for entry in range(len(table)):
            rest, place = entry, tensors[root, START]
            for variable in range(targets - 1, -1, -1):
                place += rest % free[variable, SIZE] * free[variable, ALONG]
                rest //= free[variable, SIZE]
            table[entry] = room[place] / total
    return table, total


@borrowing
def _prune(
    nodes: IntArray,
    members: IntArray,
    question: IntArray,
    targets: int,
    everything: bool,
    state: IntArray,
    relevant: IntArray,
) -> int:
    """List the question's variables and their ancestors, and count them; -1 if the question names one twice."""
    for variable in range(len(state)):
        state[variable] = _UNSEEN
    count = 0
    for item in range((len(question) + targets) // 2):
        position = item if item < targets else 2 * item - targets
        variable = question[position]
        if state[variable] != _UNSEEN:
            return -1
        state[variable] = _FREE if item < targets else question[position + 1]
        if item >= targets and not 0 <= state[variable] < nodes[_STATES, variable]:
            return -1
        relevant[count] = variable
        count += 1
    for variable in range(len(state) if everything else 0):
        if state[variable] == _UNSEEN:
            state[variable], relevant[count] = _FREE, variable
            count += 1
    done = 0
    while done < count:
        for position in range(nodes[_FAMILY_START, relevant[done]], nodes[_FAMILY_END, relevant[done]]):
            if state[members[position]] == _UNSEEN:
                state[members[position]] = _FREE
                relevant[count] = members[position]
                count += 1
        done += 1
    return count


@borrowing
def _outdate(score: IntArray, stale: IntArray, waiting: int, variable: int) -> int:
    """Put a variable among the `waiting` ones whose score must be found again, and count those."""
    if 0 < score[variable] < _NEVER:
        score[variable], stale[waiting] = 0, variable
        return waiting + 1
    return waiting


@compiled
def _order(
    tensors: IntArray, axes: IntArray, free: IntArray, count: int, variables: int, targets: int, largest: int
) -> bool:
    """Rank the variables by weighted min-fill. False if a clique would have more than `largest` joint states."""
    linked = np.zeros((variables, variables), np.bool_)
    around = np.empty((variables, variables), np.uint16)
    scratch = np.zeros((4, variables), np.int64)
    degree, score, stale, sizes = scratch[0], scratch[1], scratch[2], scratch[3]  # The stale ones have the score 0.
    for factor in range(count):
        for i in range(tensors[factor, FIRST], tensors[factor, END]):
            for j in range(tensors[factor, FIRST], tensors[factor, END]):
                first, second = np.uint16(axes[i, VARIABLE]), np.uint16(axes[j, VARIABLE])
                if i != j and not linked[first, second]:
                    linked[first, second] = True
                    around[first, degree[first]] = second
                    degree[first] += 1
    steps = variables - targets
    for variable in range(variables):
        free[variable, RANK], sizes[variable] = steps, free[variable, SIZE]
        score[variable], stale[variable] = _NEVER if variable < targets else 0, variable + targets
    waiting = steps
    for step in range(steps):
        best, least = np.uint16(0), _NEVER
        while waiting and least > 1:  # One that adds no edge has the score 1, and to take it is never a mistake.
            waiting -= 1
            best, fill, breadth = np.uint16(stale[waiting]), 0, 1
            for i in range(degree[best]):
                first, apart = around[best, i], 0
                for j in range(min(i, MAX_AXES)):
                    apart += (1 - linked[first, around[best, j]]) * sizes[around[best, j]]
                fill, breadth = fill + sizes[first] * apart, breadth + sizes[first]
            least = score[best] = (min(fill, 1 << 40) << 16) + breadth if fill else 1
        if least > 1:
            for variable in range(variables):
                least = min(least, score[variable])
            best = np.uint16(variables - 1)
            while score[best] != least:
                best -= np.uint16(1)
        score[best] = _NEVER
        free[best, RANK], size = step, float(sizes[best])
        for i in range(degree[best]):
            size *= sizes[around[best, i]]
        if size > largest or degree[best] >= MAX_AXES:
            return False
        for i in range(degree[best]):
            first = around[best, i]
            waiting, kept = _outdate(score, stale, waiting, first), degree[first] - 1
            for j in range(kept):
                if around[first, j] == best:
                    around[first, j] = around[first, kept]
                    break
            degree[first] = kept
            for j in range(degree[best] if least > 1 else 0):
                second = around[best, j]
                if i != j and not linked[first, second]:
                    for k in range(kept):
                        if linked[second, around[first, k]]:
                            waiting = _outdate(score, stale, waiting, around[first, k])
                    linked[first, second] = True
                    around[first, degree[first]] = second
                    degree[first] += 1
    return True


@borrowing
def _build_tree(
    tensors: IntArray, axes: IntArray, free: IntArray, count: int, variables: int, targets: int, budget: int
) -> int:
    """Join each bucket in pairs, the smallest first. Returns the last tensor, or -1 if the work passes the budget."""
    steps = variables - targets
    for variable in range(variables + 1):
        free[variable, HOLDERS], free[variable, BUCKET], free[variable, MARK] = variable < targets, -1, -1
    for axis in range(tensors[count, END]):
        free[axes[axis, VARIABLE], HOLDERS] += 1
    new, placed, work = count, 0, 0.0
    for step in range(steps + 1):
        while placed <= new:
            bucket = steps
            for axis in range(tensors[placed, FIRST], tensors[placed, END]):
                bucket = min(bucket, free[axes[axis, VARIABLE], RANK])
            tensors[placed, NEXT], free[bucket, BUCKET] = free[bucket, BUCKET], placed
            placed += 2 if placed + 1 == count else 1
        head = free[step, BUCKET]
        while head >= 0:
            # The smallest tensor, and the partner that makes the smallest product with it.
            left = each = head
            for _ in range(_CANDIDATES):
                if tensors[each, ENTRIES] < tensors[left, ENTRIES]:
                    left = each
                each = tensors[each, NEXT]
                if each < 0:
                    break
            new += 1
            for axis in range(tensors[left, FIRST], tensors[left, END]):
                free[axes[axis, VARIABLE], MARK] = new
            right, least, each = count, np.inf, head
            for _ in range(_CANDIDATES):
                growth = 1.0
                for axis in range(tensors[each, FIRST], tensors[each, END]):
                    if free[axes[axis, VARIABLE], MARK] != new:
                        growth *= free[axes[axis, VARIABLE], SIZE]
                if each != left and growth < least:
                    right, least = each, growth
                each = tensors[each, NEXT]
                if each < 0:
                    break
            for taken in range(1 if right == count else 2):
                each = right if taken else left
                if each == head:
                    head = tensors[each, NEXT]
                else:
                    before = head
                    while tensors[before, NEXT] != each:
                        before = tensors[before, NEXT]
                    tensors[before, NEXT] = tensors[each, NEXT]
            end = tensors[new, FIRST] = tensors[new - 1, END]
            for axis in range(tensors[right, FIRST], tensors[right, END]):
                if free[axes[axis, VARIABLE], MARK] == new:
                    free[axes[axis, VARIABLE], HOLDERS] -= 1
            entries = 1.0
            for each in (left, right):
                for axis in range(tensors[each, FIRST], tensors[each, END]):
                    variable = axes[axis, VARIABLE]
                    if free[variable, HOLDERS] > 1 and (each == left or free[variable, MARK] != new):
                        axes[end, VARIABLE] = variable
                        end, entries = end + 1, entries * free[variable, SIZE]
            work += tensors[left, ENTRIES] * (1.0 if right == count else least)
            work += _WORK_PER_ENTRY * (entries + tensors[left, ENTRIES] + tensors[right, ENTRIES])
            if work > budget:
                return -1
            tensors[new, END], tensors[new, ENTRIES] = end, entries
            tensors[new, LEFT], tensors[new, RIGHT] = left, right
            if head < 0:
                placed = new
            else:
                tensors[new, NEXT], head = head, new
    return new


@borrowing
def _add_marginals(tensors: IntArray, axes: IntArray, free: IntArray, count: int, variables: int, root: int) -> int:
    """Add the joins that make adjoints, and then one for each variable, its home. Returns the last."""
    for variable in range(variables):
        free[variable, HOME], free[variable, KEPT], free[variable, MARK] = -1, 1 << 62, -1
    for tensor in range(root):
        tensors[tensor, ADJOINT] = tensor > count  # For now, whether it is needed.
        cost = tensors[tensor, ENTRIES] * (1 if tensor > count else 8)  # A factor's adjoint serves nothing else.
        for axis in range(tensors[tensor, FIRST], tensors[tensor, END]):
            if cost < free[axes[axis, VARIABLE], KEPT]:
                free[axes[axis, VARIABLE], HOME], free[axes[axis, VARIABLE], KEPT] = tensor, cost
    for variable in range(variables):
        tensors[free[variable, HOME], ADJOINT] = True
    new, tensors[root, ADJOINT] = root, count
    for tensor in range(root, count, -1):
        for side in range(2):
            own, other = tensors[tensor, LEFT + side], tensors[tensor, RIGHT - side]
            if tensors[own, ADJOINT]:
                new += 1
                tensors[own, ADJOINT], tensors[new, LEFT], tensors[new, RIGHT] = new, tensors[tensor, ADJOINT], other
                for each in (tensors[new, LEFT], other):
                    for axis in range(tensors[each, FIRST], tensors[each, END]):
                        free[axes[axis, VARIABLE], MARK] = new
                end, entries = tensors[new - 1, END], 1
                for axis in range(tensors[own, FIRST], tensors[own, END]):
                    if free[axes[axis, VARIABLE], MARK] == new:  # Along any other variable it is constant.
                        axes[end, VARIABLE] = axes[axis, VARIABLE]
                        end, entries = end + 1, entries * free[axes[axis, VARIABLE], SIZE]
                tensors[new, FIRST], tensors[new, END], tensors[new, ENTRIES] = tensors[new - 1, END], end, entries
    for variable in range(variables):
        new, end, home = new + 1, tensors[new, END], free[variable, HOME]
        tensors[new, FIRST], tensors[new, END], tensors[new, ENTRIES] = end, end + 1, free[variable, SIZE]
        tensors[new, LEFT], tensors[new, RIGHT] = home, tensors[home, ADJOINT]
        axes[end, VARIABLE], free[variable, HOME] = variable, new
    return new
