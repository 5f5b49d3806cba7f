"""The story of a group, a line or a total. It is taken from a real run, so no rule is written here a second time."""
