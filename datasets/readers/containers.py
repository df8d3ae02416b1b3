"""General array formats: MAT, NumPy, HDF5 and Parquet."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from faultgraph.datasets.dataset import Recording
from faultgraph.datasets.errors import DataError
from faultgraph.datasets.memory import HEAP_BYTES, scratch_file, streamed
from faultgraph.datasets.readers.request import SPECTRUM, Request
from faultgraph.datasets.readers.variables import HEAD, Key, Variables, Vector

NEVER_UNPICKLED = "Python objects, which are never unpickled"
MATLAB_ARRAYS = re.compile(rb"double|single|u?int\d+|logical|char|cell|struct")


def read_npy(path: Path, request: Request) -> Recording:
    variables = Variables(".")
    try:
        _add_array(variables, (), streamed(np.lib.format.open_memmap(path, mode="r")))
    except ValueError as error:
        if "Python objects" not in str(error):
            raise
        variables.others.append(NEVER_UNPICKLED)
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
                variables.others.append(f"{name} ({NEVER_UNPICKLED})")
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
    if type(value).__name__ == "MatlabOpaque":
        name, _, kind, _ = value.item()
        _add_matlab_object(variables, name.decode() or ".".join(key), kind)
    elif hasattr(value, "_fieldnames"):
        _add_matlab(variables, key, {name: getattr(value, name) for name in value._fieldnames})
    elif isinstance(value, dict):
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


def _add_matlab_object(variables: Variables, name: str, kind: bytes) -> None:
    variables.others.append(
        f"{name} (a MATLAB {kind.decode()}, which only MATLAB can read; save a table's columns as "
        "plain arrays, or export it with writetable)"
    )


def read_hdf5(path: Path, request: Request, separator: str = "/") -> Recording:
    import h5py

    variables = Variables(separator)

    def add(key: Key, node: Any, parents: tuple[Any, ...]) -> None:
        attributes = dict(node.attrs)
        for name, value in attributes.items():
            if not name.startswith("MATLAB_") and np.size(value) == 1:
                variables.add_setting((*key, name), np.asarray(value).item())
        if node in parents:
            return
        kind = b"sparse matrix" if "MATLAB_sparse" in attributes else attributes.get("MATLAB_class", b"cell")
        if not MATLAB_ARRAYS.fullmatch(kind := kind.encode() if isinstance(kind, str) else kind):
            _add_matlab_object(variables, separator.join(key), kind)
        elif isinstance(node, h5py.Group):
            for name in node:
                is_outside = isinstance(node.get(name, getlink=True), h5py.ExternalLink)
                # A link may lead nowhere.
                if not name.startswith("#") and not is_outside and (child := node.get(name)) is not None:
                    add((*key, name), child, (*parents, node))
        elif not isinstance(node, h5py.Dataset) or node.shape is None or "MATLAB_empty" in attributes:
            variables.others.append(separator.join(key))
        elif kind == b"char":
            variables.add(key, "".join(map(chr, node[()].ravel()[:256])))
        elif h5py.check_ref_dtype(node.dtype) is h5py.Reference:
            for place, reference in enumerate(node[()].flat):
                if reference:
                    add((*key[:-1], f"{key[-1]}[{place}]"), file[reference], (*parents, node))
        elif node.chunks and (missing := _missing_filter(node)):
            variables.add(key, np.broadcast_to(0.0, node.size))
            variables.refusals[key] = (
                f"is compressed with the HDF5 filter {missing}, which is not installed. Save it with gzip."
            )
        elif node.dtype.names == ("real", "imag"):
            variables.refusals[key] = SPECTRUM
            variables.add(key, node["real"])
        else:
            _add_array(variables, key, node)

    with h5py.File(path, "r") as file:
        add((), file, ())
        return variables.read(request)


def _missing_filter(dataset: Any) -> str | None:
    from h5py import h5z

    settings = dataset.id.get_create_plist()
    filters = map(settings.get_filter, range(settings.get_nfilters()))
    absent = (f"{name.decode()} {code}".strip() for code, _, _, name in filters if not h5z.filter_avail(code))
    return next(absent, None)


def read_parquet(path: Path, request: Request) -> Recording:
    import pyarrow as pa
    import pyarrow.parquet as pq

    variables = Variables()
    with pq.ParquetFile(path, pre_buffer=False) as file:
        schema = file.schema_arrow
        kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_timestamp, pa.types.is_duration)
        numeric = [column.name for column in schema if any(kind(column.type) for kind in kinds)]
        variables.others += [name for name in schema.names if name not in numeric]
        texts = [name for name in variables.others if not pa.types.is_nested(schema.field(name).type)]
        variables.texts += [Vector((name,), ParquetText(file, name)) for name in texts]
        if not file.metadata.num_rows:
            raise DataError("holds no samples.")
        large = request.on_disk or 8 * file.metadata.num_rows * len(numeric) > HEAP_BYTES
        table = collect((pa.table(batch) for batch in file.iter_batches(1 << 18, columns=numeric)), large)
        for name, value in (schema.metadata or {}).items():
            variables.add_setting((name.decode(errors="replace"),), value)
        # pandas stores an unnamed index under this name.
        names = [name.replace("__index_level_0__", "index") for name in table.column_names]
        variables.vectors += [
            Vector((name,), column) for name, column in zip(names, table.columns, strict=True)
        ]
        return variables.read(request)


@dataclass(frozen=True)
class ParquetText:
    """A column that holds no numbers, read only as far as it is asked for."""

    file: Any
    name: str

    def __len__(self) -> int:
        return int(self.file.metadata.num_rows)

    def __getitem__(self, part: Any) -> Any:
        size = HEAD if isinstance(part, slice) and part.stop == HEAD else len(self)
        batches = self.file.iter_batches(size, columns=[self.name], use_threads=False)
        return np.array(next(batches)[0].to_pylist(), str)[part]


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
