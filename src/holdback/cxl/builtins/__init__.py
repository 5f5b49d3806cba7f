"""The methods, by topic. Adding one is adding one `@builtin` function: checks and documentation follow from it."""
