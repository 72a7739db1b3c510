"""Benchmarks that ship as pickles, read without running code from them."""

import io
import pickle
from typing import Any

from affectlab.errors import InputError

ALLOWED = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if (module, name) == ("_codecs", "encode"):  # how Python 3 spells bytes in protocol 2
            return lambda text, _: text.encode("latin1")
        if (module, name) not in ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, and only NumPy arrays are allowed")
        return super().find_class(module, name)


def load_arrays(content: bytes, name: str) -> dict[str, Any]:
    try:
        stored = _ArraysOnly(io.BytesIO(content), encoding="latin1").load()
        return {key.decode() if isinstance(key, bytes) else key: value for key, value in stored.items()}
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{name} is refused: {error}. Download it again from its authors.") from error
