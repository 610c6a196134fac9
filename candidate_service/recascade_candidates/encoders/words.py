"""An item's text and attributes as weighted features, in any script and with nothing to download."""

import re
import unicodedata
from itertools import pairwise

from recascade.catalogue.item import StoredItem
from recascade.interactions.groups import band

# Splitting on what separates words keeps combining marks, which `\w` would cut out of Hindi or Thai.
_WORDS = re.compile(
    r"[^\s\x00-/:-@\[-`{-\xa9\xab-\xb4\xb6-\xb9\xbb-\xbf\u060c\u0964\u2000-\u206f\u3000-\u3004\u3008-\u3020\u30fb]+"
)
_UNSPACED = re.compile(
    r"([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff]+)"
)
_TITLE_LENGTH, _DESCRIPTION_LENGTH, _VALUE_LENGTH = 300, 1500, 80


def words(text: str) -> list[str]:
    """Words in lower case, less a plural s. Scripts written without spaces give characters and their pairs."""
    found: list[str] = []
    for word in _WORDS.findall(unicodedata.normalize("NFKC", text).casefold()):
        if word.isascii():
            found.append(word[:-1] if len(word) > 3 and word[-1] == "s" else word)
            continue
        for index, run in enumerate(_UNSPACED.split(word)):
            found += [*run, *map("".join, pairwise(run))] if index % 2 else [run] * bool(run)
    return found


def features(item: StoredItem) -> dict[str, float]:
    """Each feature at the weight of the most telling field that has it."""
    found = dict.fromkeys(words(item.description[:_DESCRIPTION_LENGTH]), 0.4)
    for name, value in item.attributes.items():
        for one in value if isinstance(value, list) else [value]:
            if not isinstance(one, str) or (len(one) <= _VALUE_LENGTH and "://" not in one):
                found[f"{name}={band(one)}"] = 0.7
    found |= {f"#{tag.casefold()}": 0.8 for tag in item.tags}
    title = words(item.title[:_TITLE_LENGTH])
    found |= dict.fromkeys(map(" ".join, pairwise(title)), 0.5)
    found |= dict.fromkeys(title, 1.0)
    found |= {f"/{level.strip().casefold()}": 1.0 for category in item.categories for level in category.split(">")}
    return found
