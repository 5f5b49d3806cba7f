"""Files in and files out: a package for each format, and what they share."""

from holdback.formats.schema import Column, load_schema

__all__ = ["Column", "load_schema"]
