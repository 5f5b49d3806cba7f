"""Holdback: a batch ETL engine for files with bad rows in them."""
