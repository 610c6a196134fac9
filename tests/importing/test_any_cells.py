"""Whatever a known layout's columns hold, an import ends in a result or in a message."""

import contextlib
import json
import random

import pytest

from recascade.contracts.errors import RecascadeError
from recascade_app.importing.layouts import LAYOUTS

CELLS = [
    *(None, "", "1", "0", "-1", "2.5", "1,5", "NaN", "inf", "a", "'7", "true", "5 EUR", "2024-01-01", "1700000000"),
    *("purchase", "refund", "rating", "paid", "refunded", "simple", "in stock", "a b|c", "[1, 2]", "{}", "<p>x"),
    *(3, 1.5, True, [], ["x"], {"k": {"l": 1}}, [{"item_id": "a", "product_id": "a", "price": 2}]),
]
ROUNDS = 8


def some_headers(layout, dice):
    needed = [entry.split(",")[0].strip() for entry in layout.signature] + list(layout.nested)
    needed += ["user_id", "item_id"] * (not layout.name)
    first = [spellings.replace(";", ",").split(",")[0].strip() for spellings in layout.spellings().values()]
    options = ["Option1 Name", "Option1 Value", "Attribute 1 name", "Attribute 1 value(s)", "other"]
    return list(dict.fromkeys(needed + [name for name in first + options if name and dice.random() < 0.4]))


@pytest.mark.parametrize("name", [name for name, layout in LAYOUTS.items() if not layout.refusal])
def test_any_cells_give_a_result_or_a_message(shop, name):
    layout, dice, read = LAYOUTS[name], random.Random(name), 0
    shop.load(items="id\n1\n1/1\n")
    for _ in range(ROUNDS):
        headers = some_headers(layout, dice)
        rows = [
            {header: dice.choice(CELLS) if dice.random() < 0.3 else int("cancel" not in header) for header in headers}
            for _ in range(dice.choice([1, 30, 30]))
        ]
        table = ["\t".join(map(str, row)) for row in [headers, *(row.values() for row in rows)]]
        content = "\n".join(dice.choice([table, map(json.dumps, rows)])) + "\n"
        with contextlib.suppress(RecascadeError):
            read += "Dry run" in shop.load(**{layout.kind: content}, paid="1", skip_bad_rows=True, dry_run=True)
    assert read
