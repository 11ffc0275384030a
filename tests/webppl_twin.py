"""Random WebPPL programs with `globalStore` and `mem`, and a slow, obvious enumeration of their runs.

A program is a list of definitions and a result, as nested tuples. All its values are 0, 1 or 2.
"""

from collections import defaultdict

from church_twin import Impossible, Rejected, Run

HELPERS = """
var add = function(a, b) { (a + b) % 3 };
var then = function(a, b) { b };
var get = function(field) { globalStore[field] };
var put = function(field, value) { globalStore[field] = value; return value };
var check = function(value) { condition(value > 0 || flip(0.4)); return value };
var demand = function(value) { condition(value > 0); return value };
var times = function(n, f) { n == 0 ? 0 : then(f(), times(n - 1, f)) };
var table = function(name, f) {
  return function(x) {
    if (globalStore[name + x] !== undefined) { return globalStore[name + x] }
    return put(name + x, f(x));
  };
};
globalStore.a = 0; globalStore.b = 1;
"""

COMPUTING = ("add", "if", "call")
DRAWING = (*COMPUTING, "flip", "if", "call", "call", "check", "times", "infer", "demand")
STATEFUL = (*DRAWING, "get", "put", "put", "then")


def random_expression(random, kinds, depth, names, functions):
    kind = random.choice(kinds) if depth else random.choice(["leaf", *(k for k in kinds if k in ("flip", "get"))])

    def part():
        return random_expression(random, kinds, depth - 1, names, functions)

    if kind == "call" and functions:
        return kind, random.choice(functions), part()
    if kind in ("add", "then", "times"):
        return kind, part(), part()
    if kind == "if":
        return kind, part(), part(), part()
    if kind in ("check", "demand", "infer"):
        return kind, part()
    if kind == "get":
        return kind, random.choice("ab")
    if kind == "put":
        return kind, random.choice("ab"), part()
    if kind == "flip":
        return kind, random.choice([0.3, 0.5])
    return "leaf", random.choice([*names, *names, 0, 1, 2])


def random_program(random, *function_kinds):
    """Functions f0, f1, ... of x, each from one of the `function_kinds`, and then the values v0, v1, v2."""
    functions, values = {}, {}
    for number in range(random.randint(1, 3)):
        functions[f"f{number}"] = random_expression(random, random.choice(function_kinds), 2, ["x"], list(functions))
    for number in range(3):
        call = "call", random.choice(list(functions)), random_expression(random, ("flip",), 0, list(values), [])
        other = random_expression(random, STATEFUL, random.randint(1, 2), list(values), list(functions))
        values[f"v{number}"] = random.choice([("if", ("flip", 0.5), call, other), ("add", other, call), other])
    return functions, values


def text_of(expression):
    kind, *parts = expression
    texts = [text_of(part) if isinstance(part, tuple) else part for part in parts]
    templates = {
        "leaf": "{}",
        "flip": "(flip({}) ? 1 : 0)",
        "if": "({} > 0 ? {} : {})",
        "call": "{}({})",
        "get": "get('{}')",
        "put": "put('{}', {})",
        "times": "times({}, function() {{ {} }})",
        "infer": "sample(Infer({{method: 'enumerate'}}, function() {{ {} }}))",
    }
    return templates[kind].format(*texts) if kind in templates else f"{kind}({', '.join(texts)})"


def program_text(program, wrapper="mem({code})", *, inside=True):
    """`wrapper` is put around each function, which is defined `inside` the model or before it."""
    functions, values = program
    definitions = "".join(
        f"var {name} = {wrapper.format(name=name, code=f'function(x) {{ {text_of(body)} }}')};\n"
        for name, body in functions.items()
    )
    steps = "".join(f"var {name} = {text_of(value)};\n" for name, value in values.items())
    model = f"function() {{\n{definitions * inside}{steps}return [v0, v1, v2, get('a')].join('') }}"
    return f"{HELPERS}{definitions * (not inside)}Infer({{method: 'enumerate'}}, {model})"


def evaluate(expression, scope, store, run):
    def value_of(part):
        return evaluate(part, scope, store, run)

    match expression:
        case "leaf", leaf:
            return scope.get(leaf, leaf)
        case "flip", chance:
            return run.choose([(0, 1 - chance), (1, chance)])
        case "if", test, then, otherwise:
            return value_of(then if value_of(test) else otherwise)
        case "add", first, second:
            return (value_of(first) + value_of(second)) % 3
        case "then", first, second:
            return [value_of(first), value_of(second)][1]
        case "times", count, body:
            for _ in range(value_of(count)):
                value_of(body)
            return 0
        case "get", field:
            return store[field]
        case "put", field, part:
            store[field] = value_of(part)
            return store[field]
        case (("check" | "demand") as kind, part):
            if not (value := value_of(part)) and (kind == "demand" or not value_of(("flip", 0.4))):
                raise Rejected
            return value
        case "infer", body:
            return run.choose(list(enumerate_runs(lambda inner: evaluate(body, scope, dict(store), inner)).items()))
        case "call", name, part:
            if (name, x := value_of(part)) not in store:
                store[name, x] = evaluate(scope[name], scope | {"x": x}, store, run)
            return store[name, x]


def enumerate_runs(model):
    weights, pending = defaultdict(float), [[]]
    while pending:
        run = Run(pending.pop(), pending)
        try:
            value = model(run)
            weights[value] += run.weight
        except Rejected:
            pass
    if not weights:
        raise Impossible
    return {value: weight / sum(weights.values()) for value, weight in weights.items()}


def posterior(program):
    """With every function memoised. None if the model, or an inner query that a run reaches, is impossible."""
    functions, values = program

    def model(run):
        scope, store = dict(functions), {"a": 0, "b": 1}
        for name, value in values.items():
            scope[name] = evaluate(value, scope, store, run)
        return "".join(str(value) for value in (*map(scope.get, values), store["a"]))

    try:
        return enumerate_runs(model)
    except Impossible:
        return None
