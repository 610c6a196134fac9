import bz2
import csv
import gzip
import io
import json
import lzma
import random
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from recascade.contracts.errors import InvalidArgument
from recascade_app.importing import tables

PLAIN = "user_id,item_id,rating,timestamp\n007,a,4.5,1700000000\n7,b,2,1700000060\n"
LOGS = {"u:007": [("a", 4.5, 1_700_000_000_000)], "u:7": [("b", 2.0, 1_700_000_060_000)]}
ROWS = list(csv.reader(io.StringIO(PLAIN)))


def parquet(**columns):
    buffer = io.BytesIO()
    pl.DataFrame(columns).write_parquet(buffer)
    return buffer.getvalue()


def xlsx(rows):
    def cell(column, line, value):
        place = f"{chr(65 + column)}{line}"
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c r="{place}"><v>{value}</v></c>'

    body = "".join(
        f'<row r="{line}">{"".join(cell(column, line, value) for column, value in enumerate(row))}</row>'
        for line, row in enumerate(rows, 1)
    )
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="r" Type="' + kinds + '/{}" Target="{}"/></Relationships>'
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as book:
        book.writestr("_rels/.rels", link.format("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", link.format("worksheet", "worksheets/sheet1.xml"))
        sheets = '<sheets><sheet name="One" sheetId="1" r:id="r"/></sheets>'
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kinds}">{sheets}</workbook>')
        book.writestr("xl/worksheets/sheet1.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>")
    return buffer.getvalue()


TIMES = [datetime.fromtimestamp(seconds, UTC) for seconds in (1_700_000_000, 1_700_000_060)]
TYPED = parquet(user_id=["007", "7"], item_id=["a", "b"], rating=[4.5, 2.0], timestamp=TIMES)
FORMS = {
    "plain.csv": PLAIN,
    "tabs.tsv": PLAIN.replace(",", "\t"),
    "bars.txt": PLAIN.replace(",", "|"),
    "german.csv": PLAIN.replace(",", ";").replace("4.5", "4,5"),
    "windows.csv": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "padded.csv": PLAIN.replace(",", " , "),
    "quoted.csv": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "titled.csv": "sep=,\nRatings, all users\n\n" + PLAIN.replace("\n7", "\n,,,\n\n7"),
    "unended.csv": PLAIN.rstrip(),
    "trailing.csv": PLAIN.replace("0\n", "0,\n"),
    "joined.csv": PLAIN.replace("\n7", "\n" + ",".join(ROWS[0]) + "\n7"),
    "spelt.csv": PLAIN.replace("user_id,item_id,rating,timestamp", "Customer ID,productId,STARS,Created At"),
    "colons.dat": PLAIN.partition("\n")[2].replace(",", "::"),
    "zipped.csv.gz": gzip.compress(PLAIN.encode(), mtime=0),
    "lines.jsonl": "".join(json.dumps(dict(zip(ROWS[0], row, strict=True))) + "\n" for row in ROWS[1:]),
    "typed.jsonl": '{"user_id":"007","item_id":"a","rating":4.5,"timestamp":1700000000}\n\n'
    '{"timestamp":"2023-11-14T22:14:20Z","user_id":7,"item_id":"b","rating":2}',
    "typed.parquet": TYPED,
    "typed.parquet.gz": gzip.compress(TYPED, mtime=0),
    "book.xlsx": xlsx([[], ["Ratings"], ROWS[0], ["007", "a", 4.5, 1700000000], [7, "b", 2, 1700000060]]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_events_with_the_same_ids(shop, name):
    shop.load(shop.file(FORMS[name], name))
    assert shop.logs("item", "rating", "time") == LOGS
    assert "Stored 0 new events; 2 were there already" in shop.load(PLAIN)


def test_another_encoding_must_be_named(shop):
    books = "isbn;title\n1;Stück\n".encode("latin-1")
    with pytest.raises(InvalidArgument, match=r"is not utf-8 text.*--encoding"):
        shop.load(items=books)
    shop.load(items=books, encoding="latin-1")
    assert shop.items["1"].title == "Stück"
    shop.load(items="\ufeffisbn;title\n2;Saved as UTF-8\n", encoding="latin-1")
    assert "2" in shop.items


def test_columns_go_by_number_without_a_header(shop):
    with pytest.raises(InvalidArgument, match="add --no-header and give numbers"):
        shop.load("a\t1\nb\t2\n")
    shop.load("a\t1\nb\t2\n", columns=["user_id=2", "item_id=1"], no_header=True)
    assert shop.logs("item") == {"u:1": ["a"], "u:2": ["b"]}


def test_two_columns_that_could_be_one_field_need_a_choice(shop):
    events = "customer_id,member_id,product_id\n1,2,a\n"
    with pytest.raises(InvalidArgument, match=r"'customer_id' and 'member_id' could each be user_id.*--column"):
        shop.load(events)
    shop.load(events, columns=["user_id=Member ID"])
    assert shop.logs("item") == {"u:2": ["a"]}


@pytest.mark.parametrize("flag", ["user_id=nobody", "colour=user_id", "user_id"])
def test_a_column_flag_that_fits_nothing_is_refused(shop, flag):
    with pytest.raises(InvalidArgument, match=f"--column {flag}"):
        shop.load(PLAIN, columns=[flag])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,,3,1700000000", "line 4, column 'item_id' is empty"),
        (",a,3,1700000000", "line 4, column 'user_id' is empty"),
        ("1,a,good,1700000000", "line 4, column 'rating': 'good' is no number"),
        ("1,a,inf,1700000000", "line 4, column 'rating': 'inf' is outside"),
        ("1,a,3,2024-02-30", "line 4, column 'timestamp': '2024-02-30' is not a time"),
        ("1,a,3,2999-01-01", "line 4, column 'timestamp': '2999-01-01' is more than a day ahead"),
        ("1,9.78E+12,3,1700000000", "line 4, column 'item_id': '9.78E.12' has lost digits"),
        (f"1,{'x' * 513},3,1700000000", "line 4, column 'item_id': .* is longer than 512 bytes"),
        ("1,a,3,5,1700000000", "line 4, the row has more cells"),
        ('1,"a" b,3,1700000000', "line 4, the row has a quoted cell"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_row_is_named_and_stores_nothing_unless_skipped(shop, row, message):
    events = shop.file(f"{PLAIN}{row}\n", "events.csv")
    with pytest.raises(InvalidArgument, match=f"events.csv, {message}.*--skip-bad-rows"):
        shop.load(events, items="item_id\na\n")
    assert not Path(shop.location).exists()
    assert "left out 1 row" in shop.load(events, skip_bad_rows=True)
    assert shop.logs("item", "rating", "time") == LOGS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", "\n", "is empty"),
        ("cut.csv", PLAIN + "1,a", "line 4, the row is cut short"),
        ("cut.csv.gz", FORMS["zipped.csv.gz"][:-12], "cannot be read"),
        ("cut.parquet", TYPED[:-9], "cannot be read"),
        ("cut.xlsx", FORMS["book.xlsx"][:99], "cannot be read"),
        ("cut.jsonl", FORMS["lines.jsonl"][:-5], "line 2, the row is not one JSON object"),
        ("bad.xlsx", xlsx([[], ROWS[0], [1, "a", "good"]]), "row 3, column 'rating'"),
        ("bad.parquet", parquet(user_id=[1, 2], item_id=["a", None]), "row 2, column 'item_id' is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 13 else "",
)
def test_a_broken_file_is_named(shop, name, content, message):
    with pytest.raises(InvalidArgument, match=f"{name}.*{message}"):
        shop.load(shop.file(content, name))


def test_a_file_without_one_good_row_is_refused_even_when_skipping(shop):
    with pytest.raises(InvalidArgument, match="no good row"):
        shop.load("user_id,item_id\n1,\n", skip_bad_rows=True)


def test_whole_numbers_lose_their_point_but_versions_keep_it(shop, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", 5)
    shop.load("user_id,item_id\n17850.0,1.0\n007,1.1\n")
    shop.load(shop.file(parquet(user_id=[12.0], item_id=[0]), "floats.parquet"))
    assert shop.logs("item") == {"u:17850": ["1.0"], "u:007": ["1.1"], "u:12": ["0"]}


@pytest.mark.parametrize("block", [7, 200, 10**6])
def test_any_text_survives_and_lines_are_counted_across_blocks(shop, monkeypatch, block):
    monkeypatch.setattr(tables, "BLOCK_CHARACTERS", block)
    dice = random.Random(block)
    titles = {str(n): "<" + "".join(dice.choices('ab ,;|"\n😀', k=dice.randrange(4))) + ">" for n in range(40)}
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("item_id", "title"), *titles.items()])
    content = text.getvalue() + 'nail,5" long\n'
    shop.load(items=content)
    assert {item_id: item.title for item_id, item in shop.items.items()} == titles | {"nail": '5" long'}
    with pytest.raises(InvalidArgument, match=f"line {len(content.splitlines()) + 1},"):
        shop.load(items=content + ",no id\n")


def test_broken_json_lines_can_be_skipped(shop):
    lines = FORMS["lines.jsonl"].replace("\n", '\n[1]\n{"user_id":\n', 1)
    assert "left out 2 rows" in shop.load(shop.file(lines, "events.jsonl"), skip_bad_rows=True)
    assert shop.logs("item", "rating", "time") == LOGS


def test_a_file_that_was_gzipped_twice_is_read(shop):
    shop.load(gzip.compress(gzip.compress(b"user,item\n1,a\n")))
    assert shop.logs("item") == {"u:1": ["a"]}


@pytest.mark.parametrize("packer", [bz2, lzma])
def test_another_compression_is_not_taken_for_an_encoding(shop, packer):
    with pytest.raises(InvalidArgument, match="Unpack it first"):
        shop.load(packer.compress(b"user,item\n1,a\n"))
