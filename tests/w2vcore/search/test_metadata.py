import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.harness import model_of
from w2vcore import errors

MODEL = model_of(np.eye(3) + 1, ["007", "7", "café"])
CLEAN = """sku,title,price,stock,zip
007,"Bond, J",12.50,TRUE,01234
7,Sept été à côté,3,false,99999
8,,,,
"""


def read(tmp_path, data, name="items.csv", **params):
    (tmp_path / name).write_bytes(data)
    return MODEL.with_metadata(tmp_path / name, **params)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("d\t J", "d, J").encode("utf-16"),
        ("Items\n\n" + CLEAN + ",,,,\n").replace(",", ";").replace("d; J", "d, J").encode("cp1252"),
    ],
    ids=["clean", "excel", "unicode text", "title and semicolons"],
)
def test_ids_and_codes_stay_text_however_the_file_was_saved(tmp_path, data):
    model = read(tmp_path, data)
    assert model.fields("007") == {"title": "Bond, J", "price": 12.5, "stock": True, "zip": "01234"}
    assert model.fields("7", ["title", "zip"]) == {"title": "Sept été à côté", "zip": "99999"}
    assert model.fields("café", ["price"]) == {"price": None}
    assert [each.word for each in model.neighbors("café", where={"price": 3})] == ["7"]


def test_parquet_keeps_its_numbers_and_lists(tmp_path):
    columns = {
        "size": [1.5, None],
        "word": ["Café", "7"],
        "tags": [["a", "b"], []],
        "new": [True, False],
    }
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    model = MODEL.with_metadata(tmp_path / "a.parquet", id="word")
    assert model.fields("café") == {"size": 1.5, "tags": ["a", "b"], "new": True}
    assert [each.word for each in model.neighbors("007", where={"tags": "b"})] == ["café"]


@pytest.mark.parametrize(
    ("text", "params", "cause"),
    [
        ("id,a\n7,x\n7,y\n", {}, "record 2: the column 'id' repeats '7'"),
        ("id,a\n7,x\n,y\n", {}, "record 2: the column 'id' has no id"),
        ("id,a,a\n7,x,y\n", {}, "two columns called 'a'"),
        ("id,a\n7,x\n", {"id": "sku"}, "none is 'sku'"),
        ("n,id\n1,7\n", {}, "such as '1', is a word"),
        ("id,a\n", {}, "no rows"),
        ("", {}, "no rows"),
        ("%PDF-1.4\n", {}, "PDF"),
    ],
)
def test_a_bad_file_names_its_cause(tmp_path, text, params, cause):
    with pytest.raises(errors.W2VError, match=cause):
        read(tmp_path, text.encode(), **params)
