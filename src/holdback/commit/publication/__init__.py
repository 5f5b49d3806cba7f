"""All-or-nothing publication: a run's files are staged out of sight, and take their places as one set."""

from holdback.commit.publication.destinations import check_targets
from holdback.commit.publication.publication import Publication

__all__ = ["Publication", "check_targets"]
