"""JSON and NDJSON files."""
