"""Bytes to text."""

from faultgraph.datasets.errors import DataError


def decode(data: bytes) -> str:
    from charset_normalizer import from_bytes

    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252", "latin_1"], threshold=100).best()
    if text is None:
        raise DataError("is not text. Save it as UTF-8.")
    return str(text)
