"""How fixes get into a run. An ordinary run has the corrections that change nothing."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from holdback.commit.accounts import Accounts
from holdback.nodes.run import Patch, Run
from holdback.plan import Plan
from holdback.runtime import Engine


class Corrections:
    @property
    def paths(self) -> list[str]:
        """The files that they come from, which no output may replace."""
        return []

    def patches(self, plan: Plan, engine: Engine) -> Mapping[str, Patch]:
        """By Source."""
        return {}

    @contextmanager
    def verified(self, run: Run, accounts: Accounts) -> Iterator[None]:
        """Surrounds the reading of the Sources, and raises if a correction has not found its line."""
        yield
