"""How fixes get into a run. An ordinary run has the corrections that change nothing."""

from collections.abc import Mapping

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

    def verify(self, run: Run, accounts: Accounts) -> None:
        """Once the Sources are read, and after each later pass. Raises if a correction has not found its line."""
