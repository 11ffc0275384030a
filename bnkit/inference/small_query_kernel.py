"""Bucket elimination for small queries, as plain loops for Numba. See `small_queries`."""

from __future__ import annotations

import numpy as np

from ..jit import compiled
from ..model import FloatArray, IntArray

_SIZE, _FAMILY_START, _FAMILY_END, _TABLE = range(4)
"""The rows of `nodes`."""
_UNSEEN, _FREE = -2, -1
_MAX_AXES = 32  # A table with more would be far over any budget of work.
_BLOCK = 256


@compiled
def _integers(count: int) -> IntArray:
    return np.empty(count, np.int64)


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
    every variable's marginal, end to end.
    """
    everything, targets = targets < 0, max(targets, 0)
    declined = (np.empty(0), 0.0)
    state, relevant, local = _integers(nodes.shape[1]), _integers(nodes.shape[1]), _integers(nodes.shape[1])
    count = _prune(nodes, members, question, targets, everything, state, relevant)
    if not 0 < count <= max_factors:
        return declined
    # Unobserved variables are numbered afresh, the targets first.
    sizes = _integers(count)
    free = 0
    for factor in range(count):
        if state[relevant[factor]] == _FREE:
            local[relevant[factor]] = free
            sizes[free] = nodes[_SIZE, relevant[factor]]
            free += 1

    # The factors, and after them one message for each variable, are views: axes, strides and a start.
    axes, strides = np.empty((count + free, _MAX_AXES), np.int64), np.empty((count + free, _MAX_AXES), np.int64)
    width, start = _integers(count + free), _integers(count + free)
    for factor in range(count):
        variable, stride = relevant[factor], 1
        start[factor], width[factor] = nodes[_TABLE, variable], 0
        for position in range(nodes[_FAMILY_END, variable] - 1, nodes[_FAMILY_START, variable] - 1, -1):
            member = members[position]
            if state[member] != _FREE:
                start[factor] += stride * state[member]
            elif width[factor] == _MAX_AXES:
                return declined
            else:
                axes[factor, width[factor]], strides[factor, width[factor]] = local[member], stride
                width[factor] += 1
            stride *= nodes[_SIZE, member]

    rank = _integers(free)
    entries = _order(sizes, free, targets, count, axes, width, rank, count * work_per_factor)
    if entries < 0:
        return declined
    places, length = _integers(free), 0
    for variable in range(len(state) if everything else 0):
        if state[variable] == _FREE:
            places[local[variable]] = length
        length += nodes[_SIZE, variable]
    marginals = np.zeros(length)
    table = _eliminate(tables, sizes, targets, count, axes, strides, width, start, rank, entries, marginals, places)
    total = 0.0
    for position in range(len(table)):
        total += table[position]
    if everything:
        table, length = marginals, 0
        for variable in range(len(state)):
            if state[variable] != _FREE:
                table[length + state[variable]] = total
            length += nodes[_SIZE, variable]
    for position in range(len(table)):
        table[position] /= total
    return table, total


@compiled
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
        if item >= targets and not 0 <= state[variable] < nodes[_SIZE, variable]:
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


@compiled
def _order(
    sizes: IntArray, free: int, targets: int, count: int, axes: IntArray, width: IntArray, rank: IntArray, budget: int
) -> int:
    """Rank the variables by weighted min-fill, and write the axes of their messages.

    Returns how many entries the messages have, or -1 if the work would pass the budget.
    """
    linked = np.zeros((free, free), np.bool_)
    around = np.empty((free, free), np.int16)
    degree = np.zeros(free, np.int64)
    score = np.full(free, -1.0)  # Negative where it must be computed again.
    for factor in range(count):
        for i in range(width[factor]):
            for j in range(width[factor]):
                first, second = axes[factor, i], axes[factor, j]
                if i != j and not linked[first, second]:
                    linked[first, second] = True
                    around[first, degree[first]] = second
                    degree[first] += 1
    work, entries = 1.0, 0.0
    for variable in range(targets):
        rank[variable] = free - targets
        work *= sizes[variable]
    for step in range(free - targets):
        best, least = -1, np.inf
        for variable in range(targets, free):
            if score[variable] < 0:
                fill = 0.0
                for i in range(degree[variable]):
                    first = around[variable, i]
                    fill += 1e-4 * sizes[first]
                    for j in range(min(i, _MAX_AXES)):
                        if not linked[first, around[variable, j]]:
                            fill += sizes[first] * sizes[around[variable, j]]
                score[variable] = fill
            if score[variable] < least:
                best, least = variable, score[variable]
        rank[best], score[best] = step, np.inf
        size = 1.0
        for i in range(degree[best]):
            size *= sizes[around[best, i]]
        entries += size
        work += size * sizes[best]
        if work > budget or degree[best] > _MAX_AXES:
            return -1
        width[count + step] = degree[best]
        for i in range(degree[best]):
            first = axes[count + step, i] = around[best, i]
            score[first] = -1.0
            kept = 0
            for j in range(degree[first]):
                if around[first, j] != best:
                    around[first, kept] = around[first, j]
                    kept += 1
            degree[first] = kept
            for j in range(degree[best]):
                second = around[best, j]
                if i != j and not linked[first, second]:
                    for k in range(kept):
                        if linked[second, around[first, k]]:
                            score[around[first, k]] = -1.0
                    linked[first, second] = True
                    around[first, degree[first]] = second
                    degree[first] += 1
    return int(entries) if work <= budget and targets <= _MAX_AXES else -1


@compiled
def _eliminate(
    tables: FloatArray,
    sizes: IntArray,
    targets: int,
    count: int,
    axes: IntArray,
    strides: IntArray,
    width: IntArray,
    start: IntArray,
    rank: IntArray,
    entries: int,
    marginals: FloatArray,
    places: IntArray,
) -> FloatArray:
    """Sum the buckets in order. The last one, over the targets, sums nothing and gives the result.

    If there is room for `marginals`, go back through the buckets and add up each variable's at its place.
    """
    steps = len(rank) - targets
    result_size = 1
    for variable in range(targets):
        result_size *= sizes[variable]
    messages, result = np.zeros(entries), np.zeros(result_size)
    beliefs = np.zeros(entries if len(marginals) else 0)  # Each message times its adjoint.
    # A bucket is a linked list of tensors.
    head, following = np.full(steps + 1, -1), _integers(count + steps)
    position_of = _integers(len(rank))
    shape, digits = _integers(_MAX_AXES), _integers(_MAX_AXES)
    along = np.empty((count + steps, _MAX_AXES + 1), np.int64)
    bases, tensors = _integers(count + steps), _integers(count + steps)
    offsets = np.empty((count + steps, _BLOCK), np.uint32)
    product = np.empty(_BLOCK)
    placed = used = 0
    for turn in range(2 * steps + 1 if len(marginals) else steps + 1):
        step, backward = min(turn, 2 * steps - turn), turn > steps
        while placed < count + step:
            bucket = steps
            for axis in range(width[placed]):
                bucket = min(bucket, rank[axes[placed, axis]])
            following[placed], head[bucket] = head[bucket], placed
            placed += 1
        # Axes run from the fastest to the slowest, and the variable summed comes after them all.
        kept = width[count + step] if step < steps else targets
        size = block = states = 1
        inner = place = 0
        for axis in range(kept):
            variable = axes[count + step, axis] if step < steps else targets - 1 - axis
            position_of[variable], shape[axis], digits[axis] = axis, sizes[variable], 0
            if step < steps:
                strides[count + step, axis] = size
            size *= shape[axis]
            if size <= _BLOCK:
                block, inner = size, axis + 1
        inputs, tensor = 0, head[step]
        while tensor >= 0:
            for axis in range(kept + 1):
                along[inputs, axis] = 0
            for axis in range(width[tensor]):
                variable = axes[tensor, axis]
                if step < steps and rank[variable] == step:
                    position_of[variable], states, place = kept, sizes[variable], places[variable]
                along[inputs, position_of[variable]] = strides[tensor, axis]
            offsets[inputs, 0], filled = 0, 1
            for axis in range(inner):
                for entry in range(filled, filled * shape[axis]):
                    offsets[inputs, entry] = offsets[inputs, entry - filled] + along[inputs, axis]
                filled *= shape[axis]
            tensors[inputs], bases[inputs] = tensor, start[tensor]
            inputs, tensor = inputs + 1, following[tensor]
        if turn < steps:
            start[count + step] = used
            used += size
        out = messages[start[count + step] :] if step < steps else result
        adjoint = beliefs[start[count + step] if backward else 0 :]
        for entry in range(size if backward else 0):
            adjoint[entry] = adjoint[entry] / out[entry] if out[entry] else 0.0
        for first in range(0, size, block):
            for summed in range(states):
                for entry in range(block):
                    product[entry] = adjoint[np.uint64(first + entry)] if backward else 1.0
                for each in range(inputs):
                    base = np.uint64(bases[each] + summed * along[each, kept])
                    if tensors[each] < count:
                        for entry in range(block):
                            product[entry] *= tables[base + offsets[each, entry]]
                    else:
                        for entry in range(block):
                            product[entry] *= messages[base + offsets[each, entry]]
                if backward:
                    mass = 0.0
                    for entry in range(block):
                        mass += product[entry]
                    marginals[place + summed] += mass
                else:
                    for entry in range(block):
                        out[np.uint64(first + entry)] += product[entry]
                for each in range(inputs if turn >= steps and len(marginals) else 0):
                    if tensors[each] >= count:
                        base = np.uint64(bases[each] + summed * along[each, kept])
                        for entry in range(block):
                            beliefs[base + offsets[each, entry]] += product[entry]
            for axis in range(inner, kept):
                digits[axis] = (digits[axis] + 1) % shape[axis]
                move = 1 if digits[axis] else 1 - shape[axis]
                for each in range(inputs):
                    bases[each] += move * along[each, axis]
                if digits[axis]:
                    break
    return result
