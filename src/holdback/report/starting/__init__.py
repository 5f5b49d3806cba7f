"""Help with a first pipeline: `init` drafts one for a data file, and `guess` settles its `numeric` columns."""
