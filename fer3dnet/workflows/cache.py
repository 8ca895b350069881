"""`fer3dnet cache`."""

from collections import Counter
from pathlib import Path

from fer3dnet.core.cache import KEPT_DAYS, Cache


def cache(cache_dir: Path | None, clear: bool) -> None:
    """Say how much room each kind of entry takes, and perhaps delete them all."""
    store = Cache(cache_dir)
    counts, sizes = Counter[str](), Counter[str]()
    for path, stat in store.files():
        if stat.st_size:
            counts[kind := path.relative_to(store.folder).parts[0]] += 1
            sizes[kind] += stat.st_size
    print(store.folder)
    for kind, size in sizes.most_common():
        print(f"  {kind:<12}{counts[kind]:>9,} entries{size / 1e6:>10,.1f} MB")
    total = f"{sizes.total() / 1e6:,.1f} MB"
    if clear:
        store.clear()
        print(f"Deleted {total}.")
    else:
        print(f"{total} in all. Entries go after {KEPT_DAYS} days without use, or with --clear.")
