"""The package's version. A driver and its workers must have the same."""

__version__ = "0.4.0"
