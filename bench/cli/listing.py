"""`faultgraph list`."""

from collections.abc import Sequence


def listing() -> None:
    """Show the models, data sets and built-in studies."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    from faultgraph.bench.study.study import Study, list_studies
    from faultgraph.datasets import list_datasets
    from faultgraph.models.catalogue.registry import find_model, list_models

    roles = ["paper", "ours", "ablation", "baseline", "stand-in", "control", "user"]
    specs = sorted(map(find_model, list_models()), key=lambda spec: roles.index(spec.role))
    models = [(s.name, s.role, s.summary + ("" if s.faithful else " Our interpretation.")) for s in specs]

    datasets = []
    for info in list_datasets():
        kind = "simulated" if info.simulated else "real" if info.seen_real_files else "real*"
        datasets += [(name, kind, about) for name, about in ({info.name: info.summary} | info.tasks).items()]

    studies = [(name, Study.load(name).settings["summary"]) for name in list_studies()]

    console = Console(markup=False, highlight=False)
    sections: list[tuple[list[str], Sequence[tuple[str, ...]]]]
    sections = [(["Model", "Role"], models), (["Data set", "Kind"], datasets), (["Study"], studies)]
    for headings, rows in sections:
        table = Table(*(Column(heading, no_wrap=True) for heading in headings), "", box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*row)
        console.print(table)
    console.print("  * Its reader has seen only files generated from the set's description.")
