"""The text extra, on a model small enough to build here: each word has a fixed vector."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Padding, Tokenizer, models, pre_tokenizers

from recascade.catalogue.item import StoredItem
from recascade.contracts.errors import FailedPrecondition
from recascade_candidates.encoders.sentences import SentenceEncoder
from tests.harness import ids, in_process

MEANINGS = {"[PAD]": (9, 9), "[UNK]": (0, 0), "sofa": (1, 0), "couch": (1, 0), "kettle": (0, 1), "boiler": (0, 1)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text-model")
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(MEANINGS)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer, tokenizer.padding = pre_tokenizers.Whitespace(), Padding(length=16)
    tokenizer.save(str(folder / "tokenizer.json"))
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["hidden"])],
        "lookup",
        [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["n", "t"])
            for name in ("input_ids", "attention_mask")
        ],
        [helper.make_tensor_value_info("hidden", TensorProto.FLOAT, ["n", "t", 2])],
        [numpy_helper.from_array(np.array([*MEANINGS.values()], np.float32), "table")],
    )
    (folder / "onnx").mkdir()
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, folder / "onnx/model.onnx")
    return str(folder)


def test_a_text_is_the_mean_of_its_first_tokens_whatever_its_batch(folder):
    texts = ["sofa kettle kettle lamp", "sofa " * 128 + "kettle " * 50, "kettle"] * 15
    assert SentenceEncoder(folder).encode(texts) == pytest.approx(np.array([(0.25, 0.5), (1, 0), (0, 1)] * 15))


async def test_synonyms_find_each_other_even_when_added_after_training(folder, new_world):
    world = new_world(content={"text_model": folder})
    world.put([StoredItem(name, name) for name in ("sofa", "kettle", "couch")] + [StoredItem("blank")])
    world.train()
    async with in_process(world.folder, **world.sections) as api:
        await api.put_items(items=[{"item_id": "boiler", "title": "boiler"}])
        for item, synonym in (("sofa", "couch"), ("kettle", "boiler"), ("boiler", "kettle")):
            assert ids(await api.similar(item_ids=[item], limit=1)) == [synonym]


def test_a_folder_without_a_model_is_named_in_the_error(tmp_path):
    with pytest.raises(FailedPrecondition, match=r"content\.text_model .*tokenizer\.json"):
        SentenceEncoder(str(tmp_path))
