"""Dataset indexes, subject splits and cached preparation."""
