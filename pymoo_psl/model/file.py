"""One `.npz` file of plain arrays, with a format version and no pickle."""

import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pymoo_psl.model.layers import ACTIVATIONS, Layer
from pymoo_psl.model.network import Network

FORMAT_VERSION = 2
# Saving does not compress, so only a small file may unpack to far more than its size.
SMALL_FILE, MOST_EXPANSION, MOST_BYTES = 64 * 2**20, 20, 8 * 2**30
NETWORK_ARRAYS = ("F", "links", "codes", "origin", "width", "xl", "xu")

Arrays = Mapping[str, np.ndarray]


def write(
    path: str | os.PathLike[str], network: Network, extra: dict[str, Any], notes: dict
) -> None:
    """Write next to `path` and then rename, so that a failure leaves any older file whole."""
    arrays: dict[str, Any] = {name: getattr(network, name) for name in NETWORK_ARRAYS}
    for index, layer in enumerate(network.layers):
        arrays |= {f"weight{index}": layer.weight, f"bias{index}": layer.bias}
    notes = notes | {"activations": [layer.activation for layer in network.layers]}
    path = Path(os.path.realpath(path))  # a rename would replace a link, and not its target
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {path}: there is no folder {path.parent}.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise PermissionError(f"Cannot save {path}: it is read-only, or no file. Use another name.")
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            if path.exists():
                _copy_permissions(path, draft)
            np.savez(
                file, format_version=FORMAT_VERSION, notes=json.dumps(notes), **arrays, **extra
            )
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(old: Path, new: Path) -> None:
    """The owner and group too, as far as this user may give them."""
    status = old.stat()
    for owners in ((-1, status.st_gid), (status.st_uid, -1)) if hasattr(os, "chown") else ():
        with suppress(OSError):
            os.chown(new, *owners)
    shutil.copystat(old, new)


def unreadable(path: str | os.PathLike[str], cause: object) -> ValueError:
    return ValueError(
        f"{path} is damaged or is not a saved Pareto set ({cause}). "
        "Pass a whole .npz file written by ParetoSet.save."
    )


def read(path: str | os.PathLike[str]) -> tuple[Network, Arrays, dict]:
    """The network, all arrays, and the notes."""
    with open(path, "rb") as file:
        try:
            arrays = _unpacked(file, os.fstat(file.fileno()).st_size)
            version = int(arrays["format_version"].item())
            if 1 <= version <= FORMAT_VERSION:
                notes = json.loads(arrays["notes"].item())
                return _network(arrays, notes["activations"]), arrays, notes
        except KeyError as error:
            raise unreadable(path, f"it has no {error}") from error
        except Exception as error:  # damaged bytes raise all kinds, from zipfile to NumPy's parser
            raise unreadable(path, error) from error
    raise ValueError(
        f"{path} has format version {version}, but this pymoo_psl reads up to version "
        f"{FORMAT_VERSION}. Upgrade pymoo_psl to open newer files."
    )


def _unpacked(file: Any, size: int) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limit = min(MOST_BYTES, max(SMALL_FILE, MOST_EXPANSION * size))
        if unpacked > limit:
            raise ValueError(f"it unpacks to {unpacked:,} bytes, past the limit of {limit:,}")
        # Checksums first: an array's header is trusted, and must not be a damaged one.
        if (name := archive.testzip()) is not None:
            raise ValueError(f"{name} fails its checksum")
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
            for name in archive.namelist()
        }


def expect(
    arrays: Arrays, name: str, shape: tuple[int | None, ...], kind: str = "f", whole: bool = True
) -> np.ndarray:
    """The array `name`, which must have this shape (None: any length), and no NaN if `whole`."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not fits or array.dtype.kind != kind or (whole and np.isnan(array).any()):
        raise ValueError(f"{name} has shape {array.shape}, type {array.dtype}, or NaN in it")
    return array


def _network(arrays: Arrays, activations: list[str]) -> Network:
    F = expect(arrays, "F", (None, None))
    codes, links = expect(arrays, "codes", (len(F), None)), expect(arrays, "links", (None, 2), "i")
    layers, size = [], codes.shape[1]
    for index, activation in enumerate(activations):
        weight = expect(arrays, f"weight{index}", (size, None))
        size = weight.shape[1]
        layers.append(Layer(weight, expect(arrays, f"bias{index}", (size,)), activation))
    origin, width, xl, xu = (expect(arrays, name, (size,)) for name in NETWORK_ARRAYS[3:])
    numbers = [F, codes, origin, width, *(part for layer in layers for part in layer[:2])]
    if not (
        len(F) > 0
        and F.shape[1] > 1
        and all(np.isfinite(array).all() for array in numbers)
        and (xl <= xu).all()
        and ((links >= 0) & (links < len(F))).all()
        and np.bincount(links.ravel()).max(initial=0) <= 1000
        and set(activations) <= set(ACTIVATIONS)
    ):
        raise ValueError("its arrays contradict each other")
    return Network(F, links, codes, tuple(layers), origin, width, xl, xu)
