"""The `Scan` record, and one reader and writer for each file format."""
