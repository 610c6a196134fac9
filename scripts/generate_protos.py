"""Compile protos/ into recascade/v1/. With --check, fail if the committed code is stale instead."""

import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from google.api import annotations_pb2
from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent


def generate(out: Path) -> None:
    includes = [ROOT / "protos", files("grpc_tools") / "_proto", Path(annotations_pb2.__file__).parents[2]]
    sources = sorted((ROOT / "protos").rglob("*.proto"))
    outputs = [f"--{kind}_out={out}" for kind in ("python", "pyi", "grpc_python")]
    if protoc.main(["protoc", *(f"-I{path}" for path in includes), *outputs, *map(str, sources)]):
        sys.exit("protoc failed")


def generated(root: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (root / "recascade/v1").glob("*_pb2*")}


if __name__ == "__main__":
    if "--check" not in sys.argv:
        generate(ROOT)
    else:
        with tempfile.TemporaryDirectory() as folder:
            generate(Path(folder))
            if generated(Path(folder)) != generated(ROOT):
                sys.exit("recascade/v1 is out of date: run `make protos`")
