"""`holdback init`: sample a data file, propose a type for each field, and draft a pipeline that reads it."""
