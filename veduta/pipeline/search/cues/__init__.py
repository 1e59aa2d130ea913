"""The kinds of evidence that a search weighs."""
