"""`holdback guess`: int or float for the columns that a pipeline declares `numeric`."""
