"""The Lightning data module and module."""
