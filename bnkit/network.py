"""The network as users see it. Each method hands over to the part of bnkit that does the work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from . import inference, queries
from .answers import Answer, Distribution, Marginals
from .files import FilePath, protect
from .languages import compilation_of
from .model import Model, State
from .queries import Settings
from .queries.arguments import ByName, Evidence, Target, build_query, names_of
from .queries.atoms import with_atoms
from .queries.conditions import intervene
from .queries.methods import bytes_of
from .queries.names import Vocabulary
from .queries.tables_only import condition, require_whole_tables

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from .answers import Assignment, Decisions, Ranking


class Network(Model):
    """An immutable Bayesian network. Get one from `bnkit.load`, `bnkit.compile` or `bnkit.build`.

    Names and states match exactly, else ignoring case. `evidence` maps a name to a state or a set of states, or is
    text such as `"G=1, S=0"`. `do` maps a name to the value that it is set to, and `likelihood` to a weight for each
    state.
    """

    @classmethod
    def of(cls, model: Model) -> Self:
        """The same model with these methods. It has been checked already, and shares its plans."""
        network = object.__new__(cls)
        network.__dict__.update(model.__dict__)
        return network

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self)

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        return tuple(self.node)

    @cached_property
    def arcs(self) -> tuple[tuple[str, str], ...]:
        return tuple((parent, name) for name, node in self.node.items() for parent in node.parents)

    def parents(self, name: str) -> tuple[str, ...]:
        return self._vocabulary.node(name).parents

    def children(self, name: str) -> tuple[str, ...]:
        name = self._vocabulary.node(name).name
        return tuple(child for parent, child in self.arcs if parent == name)

    def states(self, name: str) -> tuple[State, ...]:
        return self._vocabulary.node(name).states

    def cpd(self, name: str) -> pd.DataFrame:
        """One row for each configuration of the parents, and one column for each state."""
        from .interop import cpd_frame

        return cpd_frame(self, self._vocabulary.node(name))

    def query(
        self,
        target: Target = None,
        evidence: Evidence = None,
        *,
        do: ByName = None,
        likelihood: ByName = None,
        **settings: Any,
    ) -> Any:
        """The answer to a query such as `"P(L | G=1)"`, or the distribution of a name or a list of names.

        The settings are `method`, `samples`, `precision`, `seed` and `max_memory`.
        """
        if (
            type(target) is str
            and not (settings or self.coarse or self.decisions)
            and do is None
            and likelihood is None
        ):
            node = self.node.get(target)
            if node is not None and (states := self._vocabulary.plain_evidence(evidence)) is not None:
                table, log_evidence = inference.joint(self, (target,), states)
                return Distribution.over((node,), table, log_evidence)
        return queries.answer(self, build_query(self, target, evidence, do, likelihood), Settings.of(settings))

    def marginals(
        self, evidence: Evidence = None, *, do: ByName = None, likelihood: ByName = None, **settings: Any
    ) -> Marginals:
        """Every variable's distribution, by name."""
        is_plain = not (settings or self.coarse or self.constants or self.decisions) and do is likelihood is None
        if is_plain and (states := self._vocabulary.plain_evidence(evidence)) is not None:
            return Marginals.over(self.node, *inference.marginals(self, states))
        return self.query(None, evidence, do=do, likelihood=likelihood, **settings)

    def most_probable(
        self,
        targets: str | Iterable[str] = (),
        evidence: Evidence = None,
        *,
        do: ByName = None,
        likelihood: ByName = None,
        max_memory: int | str | None = None,
    ) -> Assignment:
        """The jointly most probable states of the targets, or of every unobserved variable."""
        query = build_query(self, names_of(targets), evidence, do, likelihood)._replace(kind="MAP", text="")
        result: Any = queries.answer(self, query, Settings(max_memory=bytes_of(max_memory)))
        return result

    def log_evidence(self, evidence: Evidence = None, *, do: ByName = None, likelihood: ByName = None) -> float:
        """The natural logarithm of the probability of the evidence and of the network's own observations."""
        model, states, weights = condition(self, build_query(self, None, evidence, do, likelihood), "the log-evidence")
        return inference.log_evidence_of(model, states, weights)

    def explain(
        self, target: Target = None, evidence: Evidence = None, *, max_memory: int | str | None = None
    ) -> inference.Cost:
        """What the exact answer to a query would cost, without computing it."""
        return queries.explain(self, build_query(self, target, evidence), max_memory=bytes_of(max_memory))

    def run(self) -> list[Answer]:
        """What the network's program asks for. Without one, the best strategy or else every marginal."""
        if self.program:
            return compilation_of(self.program).run()
        return [self.decide() if self.decisions or self.utilities else queries.answer(self)]

    def decide(
        self, evidence: Evidence = None, *, do: ByName = None, likelihood: ByName = None, runners_up: int = 2
    ) -> Decisions:
        """The strategy with the highest expected utility, given evidence that every decision knows."""
        from .decisions import decide_given

        return decide_given(self, build_query(self, None, evidence, do, likelihood), runners_up)

    def sample(
        self,
        count: int,
        evidence: Evidence = None,
        *,
        do: ByName = None,
        likelihood: ByName = None,
        method: str = "exact",
        seed: int | None = None,
        partitions: int | None = None,
        max_memory: int | str | None = None,
    ) -> pd.DataFrame:
        """Independent draws from the posterior, one column for each variable. `partitions` makes it a Dask frame."""
        from .queries.source_rows import continuous_columns
        from .sampling import checked_count, sample_frame
        from .sampling.frames import frame_of

        query, count = build_query(self, None, evidence, do, likelihood), checked_count(count)
        if partitions is None and (columns := continuous_columns(self, query, count, method, seed)):
            return frame_of(columns, count)
        model, states, weights = condition(self, query, "sampling", samples=True)
        return sample_frame(
            model,
            count,
            states,
            weights,
            method=method,
            seed=seed,
            partitions=partitions,
            max_memory=bytes_of(max_memory),
        )

    def predict_proba(self, frame: pd.DataFrame, target: str, *, max_memory: int | str | None = None) -> pd.DataFrame:
        """The target's posterior for each row, one column a state. An empty cell is unobserved."""
        from .inference.prediction import predict_proba

        model, name = queries.prediction_target(self, target, frame)
        return predict_proba(model, frame, name, max_memory=bytes_of(max_memory))

    def predict(self, frame: pd.DataFrame, target: str, *, max_memory: int | str | None = None) -> pd.Series:
        """The target's most probable state for each row."""
        from .inference.prediction import predict

        model, name = queries.prediction_target(self, target, frame)
        return predict(model, frame, name, max_memory=bytes_of(max_memory))

    def d_separated(
        self, first: str | Iterable[str], second: str | Iterable[str], given: str | Iterable[str] = ()
    ) -> bool:
        """Whether the graph makes two sets of variables independent, given a third and the network's own evidence."""
        from .queries.structure import d_separated

        return d_separated(self, names_of(first), names_of(second), names_of(given))

    def markov_blanket(self, name: str) -> tuple[str, ...]:
        """The variables that, once known, make all others irrelevant to this one."""
        from .queries.structure import markov_blanket

        return markov_blanket(self, name)

    def rank_observations(
        self, target: str, evidence: Evidence = None, *, candidates: Iterable[str] | None = None, do: ByName = None
    ) -> Ranking:
        """What to observe next: each unobserved variable's mutual information with the target, in bits."""
        from .queries.information import rank_observations

        query = build_query(self, None, evidence, do)
        return rank_observations(self, target, query, None if candidates is None else names_of(candidates))

    def sensitivity(
        self, target: Target = None, evidence: Evidence = None, *, do: ByName = None, **options: Any
    ) -> Any:
        """How the answer moves with each parameter of the program, or with each CPD entry if there is no program.

        Without a target the answer is the program's result. The options are `eps`, `at` and `entries`.
        """
        from .perturbation import analyse

        if target is None and not (evidence or do):
            return analyse(self, None, **options)
        return analyse(
            self, build_query(self, self.result or None if target is None else target, evidence, do), **options
        )

    def do(self, settings: Mapping[str, Any]) -> Network:
        """The network in which these variables are set to these values."""
        query = build_query(self, do=settings)
        return Network.of(intervene(with_atoms(self, query), query.interventions))

    def with_cpd(self, name: str, cpd: Any) -> Network:
        """A network with another CPD for one node: an array, or anything that `bnkit.build` takes."""
        from .building import with_cpd

        return Network.of(with_cpd(self, self._vocabulary.node(name).name, cpd))

    def fit(self, data: pd.DataFrame | FilePath, **options: Any) -> Network:
        """This structure with CPDs estimated from a DataFrame or a CSV file, by EM if cells are empty.

        The options are `smoothing`, `weights`, `max_steps`, `tolerance` and `seed`.
        """
        from .learning import fit

        require_whole_tables(self, "fitting")
        return Network.of(fit(self, data, **options).model)

    def log_likelihood(self, data: pd.DataFrame | FilePath, *, weights: str | Sequence[float] | None = None) -> float:
        from .learning import log_likelihood

        require_whole_tables(self, "the log-likelihood")
        return log_likelihood(self, data, weights=weights)

    def save(self, path: FilePath, *, overwrite: bool = False) -> None:
        """Write the format that the suffix names: `.bnk .bif .net .xdsl .xml .uai .prob`.

        It takes `overwrite` to replace a file that the network was made from, other than its own `.bnk` file.
        """
        from .formats import write_network

        write_network(self, path, overwrite=overwrite)

    def draw(self, path: FilePath | None = None, **options: Any) -> Any:
        """Write the graph as `.png`, `.svg`, `.pdf` or `.dot`; without a path, return it for a notebook to show.

        The options are `cpds`, `posteriors`, `evidence`, `query`, `around`, `depth` and `horizontal`.
        """
        from .drawing import draw

        protect(path, self.files)
        picture = draw(self, **options)
        return picture if path is None else picture.save(path)

    def to_pgmpy(self) -> Any:
        from .interop import to_pgmpy

        return to_pgmpy(self)

    def to_networkx(self) -> nx.DiGraph:
        from .interop import to_networkx

        return to_networkx(self)

    def __repr__(self) -> str:
        from .rendering.description import summary

        return f"<Network {summary(self)}>"

    def _repr_svg_(self) -> str | None:
        from .drawing import notebook_picture

        return notebook_picture(self)
