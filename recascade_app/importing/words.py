"""What exports write for nothing, for fees, for a product's status, and for the fate of an order."""

import re
from enum import Enum, auto
from unicodedata import normalize

from recascade.catalogue.words import TRUTHS, meanings

NULLS = ["NULL", "null", "\\N", "N/A", "n/a", "#N/A", "<NA>", "(not set)"]
"""How databases, spreadsheets and Google Analytics write an empty cell."""
BLANKS = [*NULLS, "NA", "None", "NaN", "nan", "NaT", "-", "0000-00-00", "0000-00-00 00:00:00"]
"""More of them, which could be real text and so count only where an id, a number or a time is due."""
NO_ID = [*BLANKS, "undefined", "-1", "-1.0", "?"]
NOBODY = (
    r"(?i)^[\s(<\[]*(guest|anon(ymous)?|unknown|undefined|none|nil|null|false|not ?set|n\.a\.?|n/a|(?-i:NA|na|NAN|NaN)"
    r"|-+|\?|-1(\.0+)?|0+(-0+){2,})?[\s)>\]]*$"
)
"""Placeholders for a user or a session. Taken for ids, they would make all such visitors one user."""

TOTALS = r"(?i)^(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?)( g[eé]n[eé]rale?)?:?( \(.*\))?$"
FEES = (
    r"(?i)^((dotcom|standard|express|extra|bank|amazon|service|card|payment|booking|route|package) )*"
    r"(postage( (and|&) pack(ag)?ing)?|p ?& ?p|carriage|shipping( (and|&) handling)?|delivery|freight|handling|tip"
    r"|gift ?wrap(ping)?|manual|discount|adjust(ment| bad debt)|rounding|fees?|(sur)?charges?|versand(kosten)?"
    r"|package protection|frais de (port|livraison))( (fees?|charges?|costs?|protection|insurance))?$"
)
"""Whole titles of order lines that are no products."""

OVERSOLD = TRUTHS | meanings("continue", "deny")
PUBLISHED = meanings(
    "publish published active live enabled",
    "draft unpublished unlisted private archived trash deleted inactive disabled",
)
VISIBLE = meanings("visible catalog", "hidden search")

REFUNDS = frozenset(("refund", "refunded", "return", "returned", "orderrefunded", "ordercancelled", "ordercanceled"))
"""Spellings of an action that takes a purchase back."""


class Fate(Enum):
    PAID = auto()
    UNPAID = auto()
    """It may yet be paid."""
    UNDONE = auto()


_FATES = {
    Fate.UNPAID: r".*(fail|declin|reject|expired|draft|abandon|pending|(un|not ?)paid|on ?hold|awaiting payment).*",
    Fate.PAID: (
        r".*\bpart(ial|ially|ly)?\b.*|(no[nt] ?|un)(cancel+ed|refunded|returned)|paid|completed?|process(ing|ed)|sent"
        r"|authori[sz]ed|approved|confirmed|(payment )?accepted|captured|settled|success(ful)?|succeeded|invoiced"
        r"|closed|(un)?(fulfilled|shipped)|dispatched|in transit|delivered|received"
        r"|awaiting (fulfil+ment|shipment|pickup)"
    ),
    Fate.UNDONE: r"(?!.*(\bnot\b|revers)).*\b(cancel+ed|refunded|returned|void|restocked|trash|charge ?back).*",
}


def fate_of(status: str) -> Fate | None:
    """What an order's status means, if it is a known one."""
    plain = re.sub(r"[_-]", " ", normalize("NFKC", status).lower().removeprefix("wc-").rstrip("."))
    return next((fate for fate, pattern in _FATES.items() if re.fullmatch(pattern, plain)), None)
