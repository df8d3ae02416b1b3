"""`faultgraph cache`."""

import shutil
from contextlib import suppress
from typing import Annotated

import typer

# The folders of the cache that can be made again without a network.
REBUILT = {
    "checkpoints": "checkpoints-v[0-9]",
    "parsed recordings": "recordings-v[0-9]",
    "digests": "digests-v[0-9]",
}


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete all of it but the downloads.")] = False,
) -> None:
    """Show what the cache holds, or clear it. Result folders and saved models do not depend on it."""
    from faultgraph.bench.tables.plain import to_text
    from faultgraph.bench.tables.table import table_of
    from faultgraph.bench.training.checkpoints import size_limit
    from faultgraph.datasets.memory import cache_folder

    limit, rows = size_limit(), []
    for content, pattern in (REBUILT | {"downloads": "downloads"}).items():
        folders = list(cache_folder().glob(pattern))
        for folder in folders if clear and content in REBUILT else []:
            shutil.rmtree(folder, ignore_errors=True)
        sizes = []
        for file in (file for folder in folders for file in folder.rglob("*") if file.is_file()):
            with suppress(FileNotFoundError):  # another command is at work
                sizes.append(file.stat().st_size)
        rows.append([content, f"{len(sizes):,}", f"{sum(sizes) / 1e6:,.1f}"])
    print(to_text(table_of(["content", "files", "MB"], rows)))
    print(f"The cache is in {cache_folder()}. Its limit is {limit / 1e9:g} GB (FAULTGRAPH_CACHE_GB).")
