"""Columns that follow from names. They are worked out here, once for each distinct name, for every format alike."""

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.arrays import Ints
from tracekit.core.columns import collapsed, null_of, pick
from tracekit.schema.vocabulary import Kind, Record
from tracekit.trace import hardware
from tracekit.trace.encoding import Column
from tracekit.trace.kernel_classes import communicates
from tracekit.trace.roles import Category, roles_of

# PyTorch's emit_nvtx names a range "aten::mm, seq = 7, op_id = 12, sizes = [[64, 128], [128, 32]]".
_OPERATOR_TAIL = r"(?s),\s*(?:stashed seq|seq|op_id|sizes)\s*=.*"
_SIZES = r",\s*sizes\s*=\s*(\[[0-9\[\], ]*\])"
_SEQUENCE = r",\s*(?:stashed )?seq\s*=\s*([0-9]{1,18})"


def add_derived(table: str, columns: dict[str, Column]) -> None:
    """Fills in what the maker of a table left out."""
    if table == "operations":
        _mark_communication(columns)
    elif table == "calls" and columns["role"].values.min(initial=0) < 0:
        columns["role"].values = roles_of(_texts(columns["name"]).to_pylist())[columns["name"].values]
    elif table == "ranges" and columns["category"].values.min(initial=0) < 0:
        _recognise_operators(columns)
    elif table == "devices":
        _describe_devices(columns)


def _texts(column: Column) -> pa.Array:
    assert column.texts is not None
    return column.texts


def _mark_communication(columns: dict[str, Column]) -> None:
    listed = communicates(_texts(columns["name"]).to_pylist())
    if listed.any():
        kernels = listed[columns["name"].values] & (columns["record"].values == Record.KERNEL)
        columns["kind"].values = np.where(kernels, np.int8(Kind.COMMUNICATION), columns["kind"].values)


def _recognise_operators(columns: dict[str, Column]) -> None:
    names, codes = pl.Series(_texts(columns["name"])).cast(pl.String), columns["name"].values
    bare = names.str.replace(_OPERATOR_TAIL, "")
    is_operator = (bare.str.len_bytes() < names.str.len_bytes()) | bare.str.contains(r"^\s*aten::")
    category = np.where(is_operator.to_numpy(), Category.OPERATOR, Category.ANNOTATION).astype(np.int8)
    columns["category"].values = collapsed(pick(category, codes))
    if not is_operator.any():
        return

    def by_row(by_name: pl.Series) -> Column:
        encoded = by_name.to_arrow().cast(pa.string()).dictionary_encode()
        new_code = pc.fill_null(encoded.indices, -1).to_numpy()
        return Column(collapsed(pick(new_code, codes)), encoded.dictionary, is_merged=True)

    columns["operator"] = by_row(pl.select(pl.when(is_operator).then(bare.str.strip_chars())).to_series())
    columns["shapes"] = by_row(names.str.extract(_SIZES).str.replace_all(" ", "", literal=True))
    sequence = names.str.extract(_SEQUENCE).cast(pl.Int64).fill_null(null_of(np.int64))
    columns["sequence"] = Column(collapsed(pick(sequence.to_numpy(), codes)))


def _describe_devices(columns: dict[str, Column]) -> None:
    names = _texts(columns["name"]).to_pylist()
    models = [names[code] if code >= 0 else None for code in columns["name"].values.tolist()]

    def fill(name: str, guesses: list[int]) -> Ints:
        given = columns[name].values
        columns[name].values = np.where(given < 0, np.array(guesses, given.dtype), given)
        return columns[name].values

    vendor = fill("vendor", [hardware.vendor_of(model) for model in models])
    link = fill("link", [hardware.link_of(model) for model in models])
    on_pcie = (vendor == hardware.Vendor.NVIDIA) & (link == hardware.Link.PCIE)
    majors = np.where(on_pcie, columns["compute_major"].values, 0).tolist()
    fill("pcie_generation", [hardware.pcie_generation_of(major) or null_of(np.int64) for major in majors])
