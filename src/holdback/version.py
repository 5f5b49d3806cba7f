"""The release of Holdback."""

VERSION = "0.2.0"
