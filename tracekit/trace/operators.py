"""Recognises PyTorch's operators among ranges that carry only a name, as those of `emit_nvtx` do."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracekit.core.columns import coded, null_of
from tracekit.trace.roles import Category

# As in "aten::mm, seq = 7, op_id = 12, sizes = [[64, 128], [128, 32]], input_op_ids = [(3,0), (5,0)]".
_TAIL = r"(?s),\s*(?:stashed seq|seq|op_id|sizes)\s*=.*"
_SIZES = r",\s*sizes\s*=\s*(?P<found>\[[\d\[\], ]*\])"
_SEQUENCE = r",\s*(?:stashed )?seq\s*=\s*(?P<found>\d{1,18})"


def operator_columns(names: pa.DictionaryArray) -> dict[str, object]:
    """The columns of `ranges` that follow from their names. The work is done once for each distinct name."""
    texts, codes = names.dictionary, names.indices.to_numpy()
    is_operator = pc.match_substring_regex(texts, rf"^\s*aten::|{_TAIL}").to_numpy(zero_copy_only=False)
    category = np.where(is_operator, Category.OPERATOR, Category.ANNOTATION).astype(np.int8)
    columns: dict[str, object] = {"category": coded(category[codes], Category.labels())}
    if not is_operator.any():
        return columns
    operators = pc.if_else(is_operator, texts, None)
    bare = pc.utf8_trim_whitespace(pc.replace_substring_regex(operators, _TAIL, ""))
    sizes = pc.replace_substring(_extract(operators, _SIZES), " ", "")
    sequence = pc.fill_null(_extract(operators, _SEQUENCE).cast(pa.int64()), null_of(np.int64))
    return columns | {
        "operator": bare.dictionary_encode().take(codes),
        "shapes": sizes.dictionary_encode().take(codes),
        "sequence": sequence.to_numpy()[codes],
    }


def _extract(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.struct_field(pc.extract_regex(texts, pattern), "found")
