"""Items with no events are found by their words, in any script, or by their own embeddings."""

import numpy as np
import pytest

from recascade.catalogue.item import StoredItem
from recascade_candidates.encoders.words import features, words
from tests.harness import ids, in_process

PAIRS = [
    ("Running Shoes", "trail running SHOE"),
    ("Кофемашина с капучинатором", "кофемашина рожковая"),
    ("ΚΑΦΈΣ φίλτρου", "καφές εσπρέσο"),
    ("无线蓝牙耳机", "运动蓝牙耳机黑色"),
    ("ステンレスの水筒", "子供用水筒ステンレス製"),
    ("겨울용 등산화", "방수 등산화를"),
    ("หม้อหุงข้าวไฟฟ้า", "หม้อหุงข้าวขนาดเล็ก"),
    ("सूती साड़ी", "रेशमी साड़ी लाल"),
    ("حقيبة جلدية، سوداء", "حقيبة ظهر"),
    ("ＵＳＢ－Ｃ　ｃａｂｌｅ", "usb cable"),
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Men's T-Shirts, 2 pack!", ["men", "s", "t", "shirt", "2", "pack"]),
        ("Straße", ["strasse"]),
        ("साड़ी।", ["साड़ी"]),
        ("4k电视机", ["4k", "电", "视", "机", "电视", "视机"]),
        (" —… ", []),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


def test_a_feature_takes_the_weight_of_its_most_telling_field():
    attributes = {"price": 34.5, "photo": "https://example.com/a.png"}
    found = features(StoredItem("1", "Tent", "A tent", ["Outdoors > Camping"], attributes=attributes))
    assert found == {"tent": 1, "a": 0.4, "price=30": 0.7, "/outdoors": 1, "/camping": 1}


async def closest(api, item_id):
    return ids(await api.similar(item_ids=[item_id], limit=1))[0]


@pytest.mark.parametrize("trained", [False, True])
async def test_each_title_finds_its_partner_even_one_added_later(new_world, trained):
    world = new_world()
    world.put([StoredItem(f"a{n}", first) for n, (first, _) in enumerate(PAIRS)])
    if trained:
        world.train()
    async with in_process(world.folder) as api:
        await api.put_items(items=[{"item_id": f"b{n}", "title": second} for n, (_, second) in enumerate(PAIRS)])
        for n in range(len(PAIRS)):
            assert (await closest(api, f"a{n}"), await closest(api, f"b{n}")) == (f"b{n}", f"a{n}")


@pytest.mark.parametrize(("width", "length"), [(8, 1), (128, 1e30), (768, 1e-20)])
async def test_own_embeddings_of_any_width_and_length_decide(new_world, width, length):
    random, world = np.random.default_rng(0), new_world()
    vectors = length * (np.eye(6, width).repeat(5, axis=0) + random.normal(0, 0.2 / width**0.5, (30, width)))
    # The titles share a word across the clusters, and so pull the other way.
    world.put(
        [StoredItem(str(n), f"word{n % 5} model {n}", embedding=vectors[n].astype("<f4").tobytes()) for n in range(30)]
    )
    async with in_process(world.folder) as api:
        for n in range(30):
            assert int(await closest(api, str(n))) // 5 == n // 5
