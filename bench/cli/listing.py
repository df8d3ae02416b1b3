"""`faultgraph list`."""


def listing() -> None:
    """Show the models, methods, inputs, corruptions, data sets and built-in studies."""
    from rich.console import Console

    from faultgraph.bench.study.study import Study, list_studies
    from faultgraph.bench.tables.table import table_of
    from faultgraph.bench.tables.terminal import print_tables
    from faultgraph.datasets import list_datasets
    from faultgraph.datasets.corruptions import list_corruptions
    from faultgraph.models.catalogue.registry import find_model, list_models
    from faultgraph.models.inputs.registry import find_input, list_inputs
    from faultgraph.models.methods.registry import find_method, list_methods

    roles = ["paper", "ours", "ablation", "baseline", "stand-in", "control", "user"]
    specs = sorted(map(find_model, list_models()), key=lambda spec: roles.index(spec.role))
    models = [(s.name, s.role, s.summary + ("" if s.faithful else " Our interpretation.")) for s in specs]

    datasets = []
    for info in list_datasets():
        kind = "simulated" if info.simulated else "real" if info.seen_real_files else "real*"
        datasets += [(name, kind, about) for name, about in ({info.name: info.summary} | info.tasks).items()]

    studies = [(name, Study.load(name).settings["summary"]) for name in list_studies()]

    methods = [(name, find_method(name).summary()) for name in list_methods()]
    inputs = [(name, find_input(name).description) for name in list_inputs()]
    unseen = "* Its reader has seen only files generated from the set's description."
    tables = [
        table_of(["Model", "Role", ""], models, prose=(0, 1, 2)),
        table_of(["Method", ""], methods, prose=(0, 1)),
        table_of(["Input", ""], inputs, prose=(0, 1)),
        table_of(["Corruption", ""], list(list_corruptions().items()), prose=(0, 1)),
        table_of(["Data set", "Kind", ""], datasets, notes=[unseen], prose=(0, 1, 2)),
        table_of(["Study", ""], studies, prose=(0, 1)),
    ]
    print_tables(tables, Console())
