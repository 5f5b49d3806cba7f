"""Fixed-width files."""
