"""General array formats: MAT, NumPy, HDF5 and Parquet."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import HEAP_BYTES, scratch_file, streamed
from faultgraph.datasets.readers.request import Request
from faultgraph.datasets.readers.variables import Key, Variables


def read_npy(path: Path, request: Request) -> Recording:
    variables = Variables(".")
    _add_array(variables, (), streamed(np.lib.format.open_memmap(path, mode="r")))
    return variables.read(request)


def read_npz(path: Path, request: Request) -> Recording:
    variables = Variables(".")
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        for name in archive:
            try:
                _add_array(variables, (name,), archive[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                variables.others.append(f"{name} (Python objects, which are never unpickled)")
    return variables.read(request)


def _add_array(variables: Variables, key: Key, array: Any) -> None:
    if array.dtype.names is None:
        variables.add(key, array)
    for name in array.dtype.names or ():
        variables.add((*key, name), array[name])


def read_mat(path: Path, request: Request) -> Recording:
    from scipy.io import loadmat
    from scipy.io.matlab import matfile_version

    with path.open("rb") as file:
        if matfile_version(file)[0] == 2:
            return read_hdf5(path, request, separator=".")
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Unreadable variable")
            contents = loadmat(file, simplify_cells=True)
    variables = Variables(".")
    for name, value in contents.items():
        if not name.startswith("__"):
            _add_matlab(variables, (name,), value)
    return variables.read(request)


def _add_matlab(variables: Variables, key: Key, value: Any) -> None:
    if hasattr(value, "_fieldnames"):
        value = {name: getattr(value, name) for name in value._fieldnames}
    if isinstance(value, dict):
        for name, member in value.items():
            _add_matlab(variables, (*key, name), member)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for place, member in enumerate(value if isinstance(value, list) else value.flat):
            # Loggers such as dSPACE store channels as a struct array whose elements carry their own names.
            title = member.get("Name", member.get("name")) if isinstance(member, dict) else None
            named = isinstance(title, str) and title
            _add_matlab(
                variables, (*key, str(title)) if named else (*key[:-1], f"{key[-1]}[{place}]"), member
            )
    else:
        variables.add(key, value)


def read_hdf5(path: Path, request: Request, separator: str = "/") -> Recording:
    import h5py

    variables = Variables(separator)

    def add(key: Key, node: Any, parents: tuple[Any, ...]) -> None:
        for name in node.attrs:
            if not name.startswith("MATLAB_") and np.size(value := node.attrs[name]) == 1:
                variables.add_setting((*key, name), np.asarray(value).item())
        if node in parents:
            return
        if isinstance(node, h5py.Group):
            for name in node:
                if not name.startswith("#") and not isinstance(
                    node.get(name, getlink=True), h5py.ExternalLink
                ):
                    add((*key, name), node[name], (*parents, node))
        elif not isinstance(node, h5py.Dataset) or node.shape is None or "MATLAB_empty" in node.attrs:
            variables.others.append(separator.join(key))
        elif node.attrs.get("MATLAB_class") == b"char":
            variables.add(key, "".join(map(chr, node[()].ravel()[:256])))
        elif h5py.check_ref_dtype(node.dtype) is h5py.Reference:
            for place, reference in enumerate(node[()].flat):
                add((*key[:-1], f"{key[-1]}[{place}]"), file[reference], (*parents, node))
        elif node.dtype.names == ("real", "imag"):
            variables.spectra.add(key)
            variables.add(key, node["real"])
        else:
            _add_array(variables, key, node)

    with h5py.File(path, "r") as file:
        add((), file, ())
        return variables.read(request)


def read_parquet(path: Path, request: Request) -> Recording:
    import pyarrow as pa
    import pyarrow.parquet as pq

    variables = Variables()
    with pq.ParquetFile(path, pre_buffer=False) as file:
        schema = file.schema_arrow
        kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_timestamp, pa.types.is_duration)
        numeric = [column.name for column in schema if any(kind(column.type) for kind in kinds)]
        variables.others += [name for name in schema.names if name not in numeric]
        if not file.metadata.num_rows:
            raise DataError("holds no samples.")
        large = request.on_disk or 8 * file.metadata.num_rows * len(numeric) > HEAP_BYTES
        table = collect((pa.table(batch) for batch in file.iter_batches(1 << 18, columns=numeric)), large)
    for name, value in (schema.metadata or {}).items():
        variables.add_setting((name.decode(errors="replace"),), value.decode(errors="replace")[:100])
    # pandas stores an unnamed index under this name.
    names = [name.replace("__index_level_0__", "index") for name in table.column_names]
    variables.vectors += [((name,), column) for name, column in zip(names, table.columns, strict=True)]
    return variables.read(request)


def collect(parts: Iterable[Any], large: bool) -> Any:
    """Joins Arrow tables without a copy, or through a mapped scratch file if they would crowd the heap."""
    import mmap

    import pyarrow as pa

    if not large:
        return pa.concat_tables(parts)
    with scratch_file() as file:
        writer = None
        for part in parts:
            writer = writer or pa.ipc.new_stream(file, part.schema)
            writer.write_table(part)
        file.flush()
        return pa.ipc.open_stream(
            pa.py_buffer(streamed(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
        ).read_all()
