"""Values: their types, how columns hold them, and their text."""
