"""Checks that includes point one way, and that no target reads another's private headers."""

import posixpath
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PUBLIC = "include/rowpool/"
# The folders of include/rowpool. Each may include itself and those before it.
LAYERS = (
    *("core", "formats", "backend", "tables", "lookup", "train", "ops", "cache"),
    *("io", "storage", "dist", "workload", "interop", "kernels"),
)
# What tests and benchmarks share, and no installed library may use.
TOOLS = {"src/reference", "src/harness", "src/logs"}
TREES = ("include", "kernels", "src", "benchmarks", "examples", "tests", "python")
SUFFIXES = {".h", ".c", ".hpp", ".ipp", ".cpp", ".cuh", ".cu"}
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.M)

Graph = Mapping[str, list[str]]


def includes_of(sources: Mapping[str, str]) -> Graph:
    """Maps each file to those of the project's files that it includes."""

    def resolve(file: str) -> Iterator[str]:
        for name in INCLUDE.findall(sources[file]):
            folders = (posixpath.dirname(file), "include", ".")
            paths = (posixpath.normpath(f"{folder}/{name}") for folder in folders)
            if found := next((path for path in paths if path in sources), None):
                yield found

    return {file: list(resolve(file)) for file in sources}


def owner(file: str) -> str:
    """The top-level folder or, under src/ and kernels/, the folder of one target."""
    parts = file.split("/")
    return "/".join(parts[:2]) if parts[0] in {"src", "kernels"} else parts[0]


def may_read(reader: str, read: str) -> bool:
    if read in {reader, "include"}:
        return True
    if reader == "tests":
        return read != "benchmarks"
    if reader == "benchmarks" or reader in TOOLS:
        return read == "src/support" or read in TOOLS
    if reader.startswith("src/"):
        return read in {"src/support", reader.replace("src/", "kernels/")}
    return False


def folder_of(file: str) -> str | None:
    """The folder under include/rowpool, or None for an umbrella and for any file elsewhere."""
    parts = file.removeprefix(PUBLIC).split("/")
    return parts[0] if file.startswith(PUBLIC) and len(parts) > 1 else None


def layer_of(file: str, graph: Graph, seen: frozenset[str] = frozenset()) -> int:
    """An umbrella counts as the last of the layers that it includes."""
    if folder := folder_of(file):
        return LAYERS.index(folder) if folder in LAYERS else len(LAYERS) - 1
    included = (layer_of(each, graph, seen | {file}) for each in graph[file] if each not in seen)
    return max(included, default=0)


def violations(sources: Mapping[str, str]) -> Iterator[str]:
    """Takes the text of each file, by its path from the repository's root."""
    graph = includes_of(sources)
    for file, included in sorted(graph.items()):
        folder = folder_of(file)
        if folder and folder not in LAYERS:
            yield f"{file}: add the folder {folder} to LAYERS in .ci/layers.py"
        for each in included:
            if not may_read(owner(file), owner(each)):
                yield f"{file}: includes {each}, which {owner(file)} may not read"
            elif folder and (layer := layer_of(each, graph)) > layer_of(file, graph):
                yield f"{file}: includes {each}, but {LAYERS[layer]} comes after {folder}"


def main() -> int:
    files = (file for tree in TREES for file in (ROOT / tree).rglob("*") if file.suffix in SUFFIXES)
    found = list(
        violations({file.relative_to(ROOT).as_posix(): file.read_text() for file in files})
    )
    for line in found:
        print(line)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
