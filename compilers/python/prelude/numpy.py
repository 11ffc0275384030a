"""NumPy's arrays of one dimension, as far as simulations use them. `sum` and the like are NumPy's in this file."""


class ndarray:
    """A slice is a copy, so neither it nor the array that it came from may then be changed."""

    def __init__(self, items):
        self.items = _opened(items)
        self.is_shared = False

    def __items__(self):
        return self.items

    def __len__(self):
        return len(self.items)

    def __bool__(self):
        if len(self.items) != 1:
            raise ValueError("the truth of an array is ambiguous; use any() or all()")
        return bool(self.items[0])

    def __int__(self):
        return int(self.item())

    def __contains__(self, value):
        return value in self.items

    def __getitem__(self, index):
        if _kind(index) not in ("ndarray", "list"):
            return self.items[index]
        if len(index) and _kind(index[0]) == "bool":
            return ndarray([each for each, is_kept in zip(self.items, index, strict=True) if is_kept])
        return ndarray([self.items[place] for place in index])

    def __slice__(self, start, stop, step):
        found = ndarray(self.items[start:stop:step])
        found.is_shared = self.is_shared = True
        return found

    def __setitem__(self, index, value):
        if self.is_shared or _kind(index) in ("ndarray", "list", "tuple"):
            raise TypeError(
                "changing several elements of an array, or one that has a slice, is not supported; use a list"
            )
        self.items = _with_item(self.items, index, _like(self.items[index], value))

    def _changed(self, other):
        for place in range(len(self)):
            self[place] = other[place]
        return self

    def __iadd__(self, other):
        return self._changed(self + other)

    def __isub__(self, other):
        return self._changed(self - other)

    def __imul__(self, other):
        return self._changed(self * other)

    def __itruediv__(self, other):
        return self._changed(self / other)

    def __add__(self, other):
        return _each(lambda a, b: a | b if _kind(a) == _kind(b) == "bool" else a + b, self, other)

    def __mul__(self, other):
        return _each(lambda a, b: a & b if _kind(a) == _kind(b) == "bool" else a * b, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other):
        return _each(operator.sub, self, other)

    def __rsub__(self, other):
        return _each(operator.sub, other, self)

    def __truediv__(self, other):
        return _each(operator.truediv, self, other)

    def __rtruediv__(self, other):
        return _each(operator.truediv, other, self)

    def __floordiv__(self, other):
        return _each(operator.floordiv, self, other)

    def __mod__(self, other):
        return _each(operator.mod, self, other)

    def __pow__(self, other):
        return _each(operator.pow, self, other)

    def __and__(self, other):
        return _each(operator.and_, self, other)

    def __or__(self, other):
        return _each(operator.or_, self, other)

    def __eq__(self, other):
        return _each(operator.eq, self, other)

    def __ne__(self, other):
        return _each(operator.ne, self, other)

    def __lt__(self, other):
        return _each(operator.lt, self, other)

    def __le__(self, other):
        return _each(operator.le, self, other)

    def __gt__(self, other):
        return _each(operator.gt, self, other)

    def __ge__(self, other):
        return _each(operator.ge, self, other)

    def __neg__(self):
        return 0 - self

    def __abs__(self):
        return _mapped(builtins.abs, self)

    def __invert__(self):
        return _mapped(lambda each: not each if _kind(each) == "bool" else ~each, self)

    @property
    def size(self):
        return len(self)

    @property
    def shape(self):
        return (len(self),)

    def item(self):
        [only] = self.items
        return only

    def tolist(self):
        return list(self.items)

    def astype(self, dtype):
        return _mapped(dtype, self)

    def sort(self):
        self._changed(sorted(self.items))

    copy = array
    sum = sum
    mean = mean
    min = min
    max = max
    any = any
    all = all
    cumsum = cumsum
    argmax = argmax
    argmin = argmin
    nonzero = nonzero
    std = std
    var = var
    dot = dot


def _is_array(value):
    return _kind(value) in ("ndarray", "list", "tuple", "range")


def _like(old, value):
    """An array keeps the type of its elements."""
    if _kind(old) == "str":
        raise TypeError("changing an array of strings is not supported; use a list")
    return bool(value) if _kind(old) == "bool" else int(value) if _kind(old) == "int" else float(value)


def _each(operator, first, second):
    if not _is_array(second) or (len(second) == 1 and _is_array(first)):
        second = [second[0] if _is_array(second) else second] * len(first)
    elif not _is_array(first) or len(first) == 1:
        first = [first[0] if _is_array(first) else first] * len(second)
    first, second = _elements(first), _elements(second)
    if len(first) != len(second):
        raise ValueError("the lengths differ")
    return ndarray(_pairwise(first, second, operator))


def _mapped(function, value):
    return ndarray([function(each) for each in value]) if _is_array(value) else function(value)


def array(items, dtype=None):
    if _kind(items) == "ndarray" and dtype is None:
        return ndarray(items.items)
    kinds = {_kind(each) for each in items}
    if not _is_array(items) or kinds & {"list", "tuple", "ndarray"}:
        raise TypeError("only arrays of one dimension are supported; use a list of lists")
    if "str" in kinds and len(kinds) > 1:
        raise TypeError("an array of both strings and numbers is not supported; use a list")
    if dtype is None and len(kinds) > 1 and kinds <= {"bool", "int", "float"}:
        dtype = float if "float" in kinds else int
    return ndarray(_elements(items)) if dtype is None else _mapped(dtype, items)


def full(shape, fill_value, dtype=None):
    return numpy.random._sized(shape, lambda: fill_value if dtype is None else dtype(fill_value))


def zeros(shape, dtype=None):
    return full(shape, 0.0, dtype)


empty = zeros


def ones(shape, dtype=None):
    return full(shape, 1.0, dtype)


def arange(*ends):
    return ndarray(_elements(range(*ends)))


def append(items, values):
    first, second = array(items).items, array(values if _is_array(values) else [values]).items
    if len(first) == 0:
        return array(second, float if len(second) > 0 and _kind(second[0]) != "str" else None)
    if len(second) == 0 or _kind(first[0]) == _kind(second[0]):
        return ndarray(_joined(first, second))
    if _kind(first[0]) == "float" and _kind(second[0]) == "int":
        return ndarray(_joined(first, array(second, float).items))
    return array([*first, *second])


def concatenate(arrays):
    return array([each for items in arrays for each in items])


def sum(items):
    return builtins.sum(array(items).items) if _is_array(items) else items


def prod(items):
    return math.prod(array(items))


def mean(items):
    return sum(items) / len(items)


average = mean


def min(items):
    return builtins.min(array(items))


def max(items):
    return builtins.max(array(items))


def any(items):
    return builtins.any(array(items)) if _is_array(items) else bool(items)


def all(items):
    return builtins.all(array(items)) if _is_array(items) else bool(items)


def count_nonzero(items):
    return builtins.sum(each != 0 for each in array(items))


def argmax(items):
    return list(items).index(max(items))


def argmin(items):
    return list(items).index(min(items))


def cumsum(items):
    return ndarray(list(itertools.accumulate(array(items), initial=0))[1:])


def sort(items):
    return ndarray(sorted(array(items)))


def searchsorted(items, value):
    return builtins.sum([each < value for each in _elements(items)])


def bincount(items, minlength=0):
    if len(items) > 0 and min(items) < 0:
        raise ValueError("bincount() cannot count a negative number")
    counts = [0] * builtins.max(builtins.max(array(items), default=-1) + 1, minlength)
    for each in array(items).items:
        counts[each] += 1
    return ndarray(counts)


def diff(items):
    return ndarray([items[place + 1] - items[place] for place in range(len(items) - 1)])


def array_equal(first, second):
    return list(first) == list(second)


def var(items, ddof=0):
    return sum((array(items) - mean(items)) ** 2) / (len(items) - ddof)


def std(items, ddof=0):
    return sqrt(var(items, ddof))


def median(items):
    return float(statistics.median(array(items)))


def dot(first, second):
    return builtins.sum([one * other for one, other in zip(array(first), array(second), strict=True)])


def roll(items, shift):
    cut = -shift % len(items) if len(items) > 0 else 0
    return ndarray(_joined(array(items).items[cut:], array(items).items[:cut]))


def delete(items, index):
    if _is_array(index) and len(index) > 0 and _kind(index[0]) == "bool":
        return array(items)[~array(index)]
    gone = [range(len(items))[place] for place in (index if _is_array(index) else [index])]
    return ndarray([each for place, each in enumerate(array(items)) if place not in gone])


def isin(items, others):
    return _mapped(lambda each: each in array(others), items)


def clip(items, least, most):
    return minimum(maximum(items, least), most)


def unique(items):
    return ndarray(sorted(set(array(items))))


def flatnonzero(items):
    return ndarray([place for place, each in enumerate(array(items)) if each])


def nonzero(items):
    return (flatnonzero(items),)


def where(condition, *arms):
    if not arms:
        return nonzero(condition)
    pairs = _each(lambda test, value: (test, value), condition, arms[0])
    return array(_each(lambda pair, other: pair[1] if pair[0] else other, pairs, arms[1]))


def maximum(first, second):
    return _each(builtins.max, first, second) if _is_array(first) or _is_array(second) else builtins.max(first, second)


def minimum(first, second):
    return _each(builtins.min, first, second) if _is_array(first) or _is_array(second) else builtins.min(first, second)


def abs(value):
    return _mapped(builtins.abs, value)


def sqrt(value):
    return _mapped(math.sqrt, value)


def exp(value):
    return _mapped(math.exp, value)


def log(value):
    return _mapped(math.log, value)


def sin(value):
    return _mapped(math.sin, value)


def cos(value):
    return _mapped(math.cos, value)


def floor(value):
    return _mapped(lambda each: float(math.floor(each)), value)


def ceil(value):
    return _mapped(lambda each: float(math.ceil(each)), value)


int64 = int32 = builtins.int
float64 = builtins.float
copy = array
