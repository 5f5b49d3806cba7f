"""From text to a tree: nothing here knows about columns or types."""
