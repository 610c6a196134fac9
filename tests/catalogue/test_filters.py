import msgspec
import pytest
from google.protobuf.json_format import ParseDict

from recascade.catalogue.filters import ItemFilter
from recascade.catalogue.item import ItemPatch, StoredItem
from recascade.contracts import limits
from recascade.contracts.errors import InvalidArgument
from recascade.v1 import recommender_pb2 as pb
from tests.catalogue.support import EditedCatalogue

VALUES = {
    "int": 42,
    "float": 42.0,
    "text": "42",
    "padded": "042",
    "price": "19.90",
    "yes": True,
    "one": 1,
    "list": ["red", 5, 100],
    "day": "2024-05-01",
    "moment": "2024-05-01T12:00:00+02:00",
    "word": "nan",
}
ALL = {*VALUES, "none"}


def parsed(**fields):
    return ItemFilter.from_proto(ParseDict({"attribute": "a", **fields}, pb.Filter()), "filters[2]")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"any_of": ["42"]}, {"int", "float", "text"}),
        ({"any_of": ["42.0"]}, {"int", "float", "text"}),
        ({"any_of": ["042"]}, {"padded"}),
        ({"any_of": ["19.9"]}, {"price"}),
        ({"any_of": ["true"]}, {"yes"}),
        ({"any_of": ["1", "red", "unheard of"]}, {"one", "list"}),
        ({"none_of": ["red", "true"]}, ALL - {"list", "yes"}),
        ({"any_of": ["red"], "none_of": ["5"]}, set()),
        ({"min": 42, "max": "42"}, {"int", "float", "text", "padded"}),
        ({"min": 6, "max": 20}, {"price"}),
        ({"max": 5}, {"one", "list"}),
        ({"min": "2024-05-01T00:00:00Z"}, {"day", "moment"}),
        ({"min": "2024-05-01T10:00:00Z", "max": "2024-05-01T10:00:00Z"}, {"moment"}),
        ({"attribute": "categories", "any_of": ["x", "y"]}, {"none"}),
        ({"attribute": "tags", "none_of": ["t"]}, ALL - {"none"}),
        ({"attribute": "publish_time", "max": "1970-01-01T00:00:01Z"}, {"none"}),
        ({"attribute": "publish_time", "any_of": ["1970-01-01T00:00:01Z"]}, {"none"}),
    ],
)
def test_what_a_filter_passes(embedded, fields, expected):
    items = [StoredItem(name, attributes={"a": value}) for name, value in VALUES.items()]
    shop = EditedCatalogue(embedded, *items, StoredItem("none", categories=["y"], tags=["t"], publish_time=1000))
    assert shop.listed(parsed(**fields)) == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"attribute": "", "min": 1}, "filters[2].attribute is empty"),
        ({"min": float("nan")}, "filters[2].min must be a finite number"),
        ({"max": "soon"}, "filters[2].max must be"),
        ({"max": True}, "filters[2].max must be"),
        ({"max": "2024-13-45"}, "filters[2].max must be"),
        ({"min": 2, "max": 1}, "filters[2].min is above its max"),
        ({"any_of": ["x"] * (limits.FILTER_VALUES + 1)}, "filters[2] has more than"),
        ({"any_of": [], "min": None}, "filters[2] has no condition"),
    ],
)
def test_a_bad_filter_is_refused_by_name(fields, message):
    with pytest.raises(InvalidArgument) as refusal:
        parsed(**fields)
    assert message in str(refusal.value)


def test_a_filter_crosses_the_wire_as_an_equal_key():
    sent = (parsed(any_of=["a"], none_of=["b"], min=0),)
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(sent), type=tuple[ItemFilter, ...]) in {sent}


def test_an_attribute_is_known_once_any_item_has_had_it(embedded):
    shop = EditedCatalogue(embedded)
    shop.catalogue.check_attribute("Color")
    shop.editor.put_items(
        [StoredItem(name, attributes={name: "yes"}) for name in ("colour", "promo", "size", "weight")]
    )
    with pytest.raises(InvalidArgument, match=r"'Color'; did you mean 'colour'\?"):
        shop.catalogue.check_attribute("Color")
    assert shop.listed(ItemFilter("Color", any_of=("red",))) == set()
    shop.editor.delete_item("colour")
    shop.editor.patch_items([ItemPatch("promo", attributes={"promo": None})])
    shop.editor.put_items([StoredItem("size")])
    for restarted in (shop, EditedCatalogue(embedded)):
        assert all(map(restarted.catalogue.knows, ("colour", "promo", "size", "weight", "tags", "item_id")))
        assert not restarted.catalogue.knows("Color")
        assert restarted.listed(ItemFilter("promo", none_of=("yes",))) == {"promo", "size", "weight"}
