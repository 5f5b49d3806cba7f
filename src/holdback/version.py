"""The release of Holdback."""

VERSION = "0.1.0"
