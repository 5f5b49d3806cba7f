"""The report: one page that tells of a run. Only `rendering` and what it uses are slow to import."""
