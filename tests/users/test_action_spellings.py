import pytest

from recascade.interactions.actions import EventsConfig

CONFIG = EventsConfig(actions={"Add Review": 2, "order": 3, "отзыв": 2})
MEANT = {
    "Purchases": "purchase",
    "Product Viewed": "view",
    "add_review": "add review",
    "Add-Reviews": "add review",
    "orders": "order",
    "Отзыв!": "отзыв",
}


@pytest.mark.parametrize("spelling", MEANT)
def test_an_action_is_known_in_any_spelling(spelling):
    assert CONFIG.code_of(spelling) == CONFIG.codes[MEANT[spelling]]


@pytest.mark.parametrize("spelling", ["", "s", "?", "покупка", "review"])
def test_other_names_are_no_action(spelling):
    assert CONFIG.code_of(spelling) is None
