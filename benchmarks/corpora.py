"""Published models against their own tools: python benchmarks/corpora.py WEBPPL WEBCHURCH FOLDER...

Each FOLDER holds Markdown pages with code boxes, as `models` of forestdb/forestdb.org and `chapters` of
gscontras/probLang (branch gh-pages) do. WEBPPL and WEBCHURCH are the folders of the two tools. A box counts if its tool
runs it within ten seconds and it shows something. Times are the CPU time of the whole process.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import re
import resource
import subprocess
import textwrap
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from itertools import groupby, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from common import BNKIT, duration, geometric_mean, machine, print_table, times
from corpora_answers import Output, Verdict, judge
from corpora_arithmetic import agrees_with_arithmetic
from corpora_draws import judge_runs

from bnkit.cli import execute

PEER_PATIENCE, OWN_PATIENCE = 10, 30
"""In seconds of CPU time."""
MANY_RUNS, PATIENCE_FOR_MANY = 400, 60
"""For a program that a single run cannot check."""

_BOX = re.compile(r"(?ms)^(~~~+|```)[^\n]*\n(?P<fenced>.*?)^\1|(?<=\n\n)(?P<indented>(?:(?: {4}|\t)[^\n]*\n+)+)")
_ASKS = re.compile(r"\b(Infer|Enumerate|MH|MCMC|Rejection|ParticleFilter|viz|print|display|console)\b|query|hist|plot")


class Result(NamedTuple):
    name: str
    verdict: Verdict
    ours: float
    theirs: float
    is_sampled: bool
    """Whether the original draws random numbers."""
    error: str


def programs(folders: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """The different code boxes that may ask a query or show something, each with a file name."""
    seen = set()
    for page in (page for folder in folders for page in sorted(folder.glob("*.md"))):
        text = page.read_text()
        language = re.search(r"(?m)^model-language: *(\w+)", text)
        suffix = "wppl" if "layout: model" not in text or (language and language[1] == "webppl") else "church"
        for number, box in enumerate(_BOX.finditer(text), 1):
            if _ASKS.search(code := box["fenced"] or textwrap.dedent(box["indented"] or "")) and code not in seen:
                seen.add(code)
                yield f"{page.stem.lstrip('#')}.{number}.{suffix}", code


def cpu_run(command: Sequence[Any], limit: int) -> tuple[float, subprocess.CompletedProcess[str]]:
    """The CPU seconds of a whole process, which is stopped at the limit."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        errors="replace",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (limit, limit)),
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done


class Peers:
    """Runs each program once for each seed. The `cache` file keeps the results, one on each line."""

    def __init__(self, tools: dict[str, Path], cache: Path) -> None:
        self.tools, self.cache = tools, cache
        lines = cache.read_text().splitlines() if cache.exists() else []
        self.known = {(entry["key"], entry.get("seed", 0)): entry for entry in map(json.loads, lines)}

    def many_runs(self, program: Path) -> list[list[Output]]:
        outputs = self.run(program, -1)[1]
        return [list(run) for _, run in groupby(outputs, lambda output: output["run"])]

    def run(self, program: Path, seed: int) -> tuple[float, list[Output]]:
        """The time and the outputs; none if the run fails. The seed -1 stands for many runs in one process."""
        key = hashlib.sha1(program.read_bytes()).hexdigest()
        if (key, seed) not in self.known:
            command = ["node", Path(__file__).with_name("corpora_peers.js"), self.tools[program.suffix], program]
            if seed < 0:
                seconds, done = cpu_run([*command, 4, MANY_RUNS, PATIENCE_FOR_MANY], 2 * PATIENCE_FOR_MANY)
            else:
                seconds, done = cpu_run([*command, seed], PEER_PATIENCE)
            lines = [] if done.returncode else done.stdout.split("\n")
            outputs = [json.loads(line[1:]) for line in lines if line.startswith("@{")]
            entry = {"name": program.name, "key": key, "seed": seed, "seconds": seconds, "outputs": outputs}
            self.known[key, seed] = entry
            with self.cache.open("a") as file:
                print(json.dumps(entry), file=file)
        return self.known[key, seed]["seconds"], self.known[key, seed]["outputs"]


def own_runs(program: Path, first: list[Output]) -> list[list[Output]]:
    """As many as `judge_runs` needs: one, unless the program shows draws."""
    if not any(output["method"] == "simulation" or ("value" in output and "samples" in output) for output in first):
        return [first]
    runs, deadline = [], time.process_time() + PATIENCE_FOR_MANY
    for seed in takewhile(lambda _: time.process_time() < deadline, range(MANY_RUNS)):
        with redirect_stdout(StringIO()) as text, redirect_stderr(StringIO()):
            if not execute(["run", str(program), "--json", "--seed", str(seed)]):
                runs.append(json.loads(text.getvalue())["outputs"])
    return runs


def compare(program: Path, peers: Peers) -> Result | None:
    theirs, outputs = peers.run(program, 0)
    if not outputs:
        return None
    ours, done = cpu_run([BNKIT, "run", program, "--json"], OWN_PATIENCE)
    verdict, error = Verdict.FAILS, done.stderr.partition("error: ")[2].partition("\n")[0] or "too slow"
    if not done.returncode:
        found = json.loads(done.stdout)["outputs"]
        verdict, error = judge(found, lambda seed: peers.run(program, seed)[1]), ""
        runs = [found]
        if verdict is Verdict.UNCHECKED:
            runs = own_runs(program, found)
            verdict = judge_runs(runs, peers.many_runs(program))
        if verdict <= Verdict.UNCHECKED and agrees_with_arithmetic(program.name, runs):
            verdict = Verdict.BY_ARITHMETIC
    return Result(program.name, verdict, ours, theirs, outputs[-1]["random"], error)


def summary(title: str, results: Sequence[Result]) -> list[Any]:
    counts = Counter(result.verdict for result in results)
    ratios = [result.theirs / result.ours for result in results if result.verdict > Verdict.DIFFERS]
    speed = [sum(ratio < 1 for ratio in ratios), times(geometric_mean(ratios))] if ratios else ["", ""]
    return [title, len(results), *(counts[verdict] for verdict in reversed(Verdict)), *speed]


def report(results: Sequence[Result]) -> None:
    print(machine())
    rows = [
        [each.name, duration(each.ours), duration(each.theirs), each.verdict.name.lower(), each.error[:80]]
        for each in results
        if each.verdict <= Verdict.DIFFERS or each.ours > max(each.theirs, 1)
    ]
    print_table("Unanswered, or slower and over a second", ["Program", "bnkit", "Original", "Answer", "Error"], rows)
    groups = {
        f"{language}, {kind}": [each for each in results if each.name.endswith(suffix) and each.is_sampled == sampled]
        for language, suffix in (("WebPPL", ".wppl"), ("Church", ".church"))
        for kind, sampled in (("enumerated", False), ("sampled", True))
    }
    verdicts = [verdict.name.replace("_", " ").capitalize() for verdict in reversed(Verdict)]
    rows = [summary(title, group) for title, group in (groups | {"All": list(results)}).items()]
    print_table("Published models", ["Programs", "The original runs", *verdicts, "Slower", "Speed-up"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("webppl", type=Path)
    parser.add_argument("webchurch", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--cache", type=Path, help="a file that keeps the tools' answers and times for later runs")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth program")
    options = parser.parse_args()
    results = []
    with TemporaryDirectory() as scratch:
        peers = Peers({".wppl": options.webppl, ".church": options.webchurch}, options.cache or Path(scratch, "cache"))
        for name, code in list(programs(options.folders))[:: options.every]:
            (program := Path(scratch, name)).write_text(code)
            if result := compare(program, peers):
                results.append(result)
    if not results:
        parser.error("the tools run none of the programs in these folders")
    report(results)


if __name__ == "__main__":
    main()
