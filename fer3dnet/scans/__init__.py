"""The `Scan` record, and a reader for each file format."""
