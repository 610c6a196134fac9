"""Compile protos/ into recascade/v1/. With --check, fail if the committed code is stale instead."""

import json
import sys
import tempfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from google.api import annotations_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent


def generate(out: Path) -> None:
    includes = [ROOT / "protos", files("grpc_tools") / "_proto", Path(annotations_pb2.__file__).parents[2]]
    sources = sorted((ROOT / "protos").rglob("*.proto"))
    outputs = [f"--{kind}_out={out}" for kind in ("python", "pyi", "grpc_python")]
    with tempfile.NamedTemporaryFile() as descriptors:
        outputs += [f"--descriptor_set_out={descriptors.name}", "--include_source_info"]
        if protoc.main(["protoc", *(f"-I{path}" for path in includes), *outputs, *map(str, sources)]):
            sys.exit("protoc failed")
        for file in FileDescriptorSet.FromString(descriptors.read()).file:
            text = json.dumps(dict(comments(file)), indent=0, sort_keys=True)
            (out / file.name.replace(".proto", "_comments.json")).write_text(text + "\n")


def comments(file: FileDescriptorProto) -> Iterator[tuple[str, str]]:
    """Each comment by the full name of what it describes. The generated modules drop them, and OpenAPI needs them."""
    for location in file.source_code_info.location:
        if not location.leading_comments or not location.path or len(location.path) % 2:
            continue
        node, names = file, [file.package]
        for number, index in zip(location.path[::2], location.path[1::2], strict=True):
            node = getattr(node, node.DESCRIPTOR.fields_by_number[number].name)[index]
            names.append(node.name)
        yield ".".join(names), " ".join(location.leading_comments.split())


def generated(root: Path) -> dict[str, bytes]:
    folder = root / "recascade/v1"
    return {path.name: path.read_bytes() for path in (*folder.glob("*_pb2*"), *folder.glob("*.json"))}


if __name__ == "__main__":
    if "--check" not in sys.argv:
        generate(ROOT)
    else:
        with tempfile.TemporaryDirectory() as folder:
            generate(Path(folder))
            if generated(Path(folder)) != generated(ROOT):
                sys.exit("recascade/v1 is out of date: run `make protos`")
