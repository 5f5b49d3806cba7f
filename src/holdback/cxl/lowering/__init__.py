"""From a tree to steps. Each construct is resolved, type-checked and lowered in one place."""
