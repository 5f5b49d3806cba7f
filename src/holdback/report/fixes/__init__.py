"""Corrections that live in a file of their own: listing what to correct, and laying the answers over the input."""
