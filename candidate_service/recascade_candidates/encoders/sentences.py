"""Sentence embeddings of item text through ONNX: the optional `text` extra."""

from functools import cache
from pathlib import Path

import numpy as np

from recascade.contracts.errors import FailedPrecondition

_BATCH, _MOST_TOKENS = 32, 128


class SentenceEncoder:
    """A model with `tokenizer.json` and `onnx/model.onnx`, from a folder or the Hugging Face hub."""

    def __init__(self, name: str) -> None:
        try:
            import onnxruntime
            from huggingface_hub import hf_hub_download
            from tokenizers import Tokenizer, Truncation
        except ImportError as error:
            raise FailedPrecondition('content.text_model needs the text extra: pip install ".[text]"') from error

        try:
            tokenizer, model = (
                str(Path(name, file)) if Path(name).is_dir() else hf_hub_download(name, file)
                for file in ("tokenizer.json", "onnx/model.onnx")
            )
            self._tokenizer = Tokenizer.from_file(tokenizer).compile()
            self._session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        except Exception as error:  # The three libraries share no base class, and one raises plain Exception.
            raise FailedPrecondition(
                f"cannot load content.text_model {name!r}: {error}. Give a hub name, or a folder that holds "
                "tokenizer.json and onnx/model.onnx"
            ) from error
        self._truncation = Truncation(max_length=_MOST_TOKENS)
        self._inputs = {entry.name for entry in self._session.get_inputs()}

    def encode(self, texts: list[str]) -> np.ndarray:
        """The mean of each text's token vectors, shape (len(texts), width)."""
        starts = [text[: 10 * _MOST_TOKENS] for text in texts]
        tokens = [one.ids for one in self._tokenizer.encode_batch(starts, padding=None, truncation=self._truncation)]
        order, parts = np.argsort([len(ids) for ids in tokens]), []
        for start in range(0, len(order), _BATCH):
            batch = [tokens[index] for index in order[start : start + _BATCH]]
            mask = np.arange(len(batch[-1])) < np.array([len(ids) for ids in batch])[:, None]
            ids = np.zeros(mask.shape, np.int64)
            ids[mask] = np.concatenate(batch)
            inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}
            hidden = self._session.run(None, {name: inputs[name] for name in self._inputs})[0]
            parts.append((hidden * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True))
        return np.concatenate(parts)[np.argsort(order)].astype(np.float32)


@cache
def encoder_named(name: str) -> SentenceEncoder | None:
    return SentenceEncoder(name) if name else None
