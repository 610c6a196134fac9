"""The examples of docs/extending.md, laid over the real code in a process of their own."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

TRY_THEM = """
import importlib.util, sys
from pathlib import Path

folder = Path(sys.argv[1])
for name in ("tasks", "features"):
    spec = importlib.util.spec_from_file_location(f"recascade.contracts.{name}", folder / f"{name}.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

import numpy as np
from recascade.catalogue.item import StoredItem
from recascade.catalogue.mirror import Catalogue
from recascade.contracts.cascade import COLD, NO_HISTORY, NO_KEYS, Query, Source, Task
from recascade.contracts.features import ITEM
from recascade.contracts.ids import item_key
from recascade.interactions.rules import Rules
from recascade_candidates import features, sources
from recascade_candidates.config import NeighboursConfig, RetrievalConfig
from recascade_candidates.cooccurrence.counts import Counts
from recascade_candidates.encoders.embedding_store import EmbeddingStore
from recascade_candidates.retriever import Retriever

sources.__path__.append(str(folder / "sources"))
features.__path__[:] = [str(folder / "features")]  # The other groups would only take time to compile.
catalogue = Catalogue.of([StoredItem(f"i{n}", "red tent" if n == 7 else "", publish_time=1 + n % 8) for n in range(10)])
query = Query(Task.TRENDING, COLD, NO_HISTORY, 0, np.zeros(0, np.uint32), NO_KEYS, 10)
state = catalogue, Counts(NeighboursConfig(), Rules()), EmbeddingStore.untrained(catalogue, "", 100)
found = Retriever(RetrievalConfig(), 1).retrieve(query, *state)
print(found.keys[0] == item_key("i7"), Source(int(found.sources[0])).name, found.features[ITEM.words, :2])
"""


def test_each_example_touches_two_files_and_works(tmp_path):
    for section in (ROOT / "docs/extending.md").read_text().split("\n## ")[1:3]:
        declared, added = map(Path, re.findall(r"`([\w/]+/\w+\.py)`", section))
        code = (ROOT / declared).read_text()
        for diff in re.findall(r"```diff\n(.*?)\n```", section, re.DOTALL):
            old, new = ("\n".join(line[1:] for line in diff.split("\n") if line[0] != sign) for sign in "+-")
            assert code.count(old) == 1
            code = code.replace(old, new)
        (tmp_path / declared.name).write_text(code)
        (tmp_path / added.parent.name).mkdir()
        (tmp_path / added.parent.name / added.name).write_text(
            re.findall(r"```python\n(.*?)```", section, re.DOTALL)[0]
        )
    done = subprocess.run([sys.executable, "-c", TRY_THEM, tmp_path], capture_output=True, text=True)
    assert done.stdout == "True NEWEST [3. 0.]\n", done.stderr
