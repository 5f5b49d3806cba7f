"""Help with a first pipeline."""
