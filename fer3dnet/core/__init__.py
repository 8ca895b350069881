"""The classes, errors, atomic files, the cache and threads."""
