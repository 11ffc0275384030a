"""Python's builtins. A name that starts with an underscore, and is not defined here, is one of the `INTRINSICS`."""


def list(items=()):
    return _new(_elements(items))


def tuple(items=()):
    return _as_tuple(_elements(items))


def set(items=()):
    return _new(_make_set(_elements(items), "set"))


def frozenset(items=()):
    return _make_set(_elements(items), "frozenset")


def dict(items=(), **named):
    return _new(helpers.merged(helpers.merged({}, items), named))


def bool(value=False):
    return _truth(value)


def int(value=0, base=None):
    return _int(value) if base is None else native.int(value, base)


def float(value=0.0):
    return _float(value)


def str(value=""):
    return f"{value!s}"


def repr(value):
    return f"{value!r}"


def format(value, specification=""):
    return f"{value:{specification}}"


def round(number, ndigits=None):
    return _round(number) if ndigits is None else native.round(number, ndigits)


def pow(base, exp, mod=None):
    return base**exp if mod is None else base**exp % mod


def divmod(first, second):
    return first // second, first % second


def sum(items, start=0):
    for each in items:
        start = start + each
    return start


def any(items):
    for each in items:
        if each:
            return True
    return False


def all(items):
    for each in items:
        if not each:
            return False
    return True


def min(*items, key=None, **default):
    return _best(native.min, _least, lambda one, other: one < other, items, key, default)


def max(*items, key=None, **default):
    return _best(native.max, _greatest, lambda one, other: one > other, items, key, default)


def _best(of_known, better, beats, items, key, default):
    items = _elements(items[0] if len(items) == 1 else items)
    if len(items) == 0:
        if "default" not in default:
            raise ValueError("there is no least or greatest of no values")
        return default["default"]
    if key is None and _are_known_numbers(items):
        return of_known(items)
    best = items[0]
    if key is None:
        for place in range(1, len(items)):
            best = better(best, items[place])
        return best
    record = key(best)
    for place in range(1, len(items)):
        score = key(items[place])
        if beats(score, record):
            best, record = items[place], score
    return best


def sorted(items, *, key=None, reverse=False):
    """Reversing twice keeps equal elements in their order."""
    items = _elements(items)
    if key is None and _are_scalars(items):
        return _in_order(items)[::-1] if reverse else _new(_in_order(items))
    keys = items if key is None else _opened([key(each) for each in items])
    if reverse:
        items, keys = _opened(items[::-1]), _opened(keys[::-1])
    found = _opened([items[place] for place in (_ordering(keys) if _are_data(keys) else _by_insertion(keys))])
    return found[::-1] if reverse else _new(found)


def _by_insertion(keys):
    order = []
    for new in range(len(keys)):
        place = new
        while place > 0 and keys[new] < keys[order[place - 1]]:
            place -= 1
        order.insert(place, new)
    return order


def iter(items):
    return _iterator(_iterate(items))


def next(iterator, *default):
    if _kind(iterator) != "iterator":
        return iterator.__next__()
    if _more(iterator, 0):
        return _item(iterator, 0)
    if not default:
        raise StopIteration("next() has no element to give")
    return default[0]


def enumerate(iterable, start=0):
    return _iterator(_view("enumerate", _iterate(iterable), start))


def zip(*sources, strict=False):
    if strict:
        sources = [_elements(source) for source in sources]
        if len({len(source) for source in sources}) > 1:
            raise ValueError("the lengths differ")
    sources = [_iterate(source) for source in sources]
    if sum(_kind(source) in ("iterator", "map") for source in sources) > 1:
        return _iterator(_view("map", _zip_in_turn(sources), helpers.identity))
    return _iterator(_view("zip", *sources))


def _zip_in_turn(sources):
    """An iterator that is given twice has moved on by the time that a view would ask for its first element."""
    sources = [iter(source) for source in sources]
    while True:
        row = []
        for source in sources:
            if not _more(source, 0):
                return
            row.append(_item(source, 0))
        yield tuple(row)


def map(function, *sources):
    if len(sources) == 1:
        return _iterator(_view("map", _iterate(sources[0]), function))
    return map(lambda row: function(*row), zip(*sources))


def filter(test, items):
    return (each for each in items if (each if test is None else test(each)))


def reversed(items):
    items = _elements(items) if _kind(items) in ("dict", "Counter", "defaultdict", "view") else items
    return _iterator(_view("reversed", items, len(items) - 1))


def type(value):
    if _ancestry(value):
        return _ancestry(value)[0]
    return _type_named(_exact_kind(value))


def isinstance(value, kind):
    if _kind(kind) == "tuple":
        return any(isinstance(value, each) for each in kind)
    if _ancestry(value):
        return kind is object or any(each is kind for each in _ancestry(value)) or kind is _stands_for(value)
    if kind is int and _kind(value) == "bool":
        return True
    if kind is dict and _kind(value) in ("Counter", "defaultdict"):
        return True
    return kind is object or kind is _type_named(_exact_kind(value) if kind is int or kind is float else _kind(value))


def _stands_for(value):
    return getattr(value, "__stands_for__", helpers.nothing)()


def getattr(value, name, *default):
    return _attribute_named(name, value, *default)


def setattr(value, name, new):
    _set_attribute_named(name, value, new)


def hasattr(value, name):
    return getattr(value, name, hasattr) is not hasattr


def property(getter):
    return _wrapped("property", getter)


def staticmethod(function):
    return _wrapped("staticmethod", function)


def classmethod(function):
    return _wrapped("classmethod", function)


class Exception:
    def __init__(self, *arguments):
        self.args = arguments


print = helpers.nothing
ValueError = RuntimeError = Exception
