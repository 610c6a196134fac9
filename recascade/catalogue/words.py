"""What shops write for yes and no, and for whether an item is in stock."""

import re


def meanings(yes: str, no: str) -> dict[str, bool]:
    return dict.fromkeys(yes.split(), True) | dict.fromkeys(no.split(), False)


# Spreadsheets write true and false in their own language, and -1 is WooCommerce's draft.
TRUTHS = meanings("true t yes y 1 1.0 wahr vrai verdadero", "false f no n 0 0.0 -1 -1.0 falsch faux falso")
IN_STOCK = TRUTHS | meanings(
    "instock available availablefororder limitedavailability preorder backorder onbackorder buildtoorder "
    "auflager enstock",
    "outofstock soldout unavailable notavailable discontinued nichtauflager ausverkauft épuisé agotado",
)


def word(text: str) -> str:
    """A text as the tables of meanings spell it."""
    return re.sub(r"^https?://schema\.org/|[\s_]|(?<=[a-z])-", "", text.lower())
