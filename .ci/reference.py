"""Fails on each public name that has no comment in Doxygen's XML. Usage: reference.py XML_DIR

Overloads share a comment. That of a type also covers its fields, enumerators, constructors and
operators, whose own comments say only what their names do not.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

TYPES = {"class", "struct", "concept"}


def has_comment(node: ElementTree.Element) -> bool:
    parts = [*node.findall("briefdescription"), *node.findall("detaileddescription")]
    return any("".join(part.itertext()).strip() for part in parts)


def is_covered(member: ElementTree.Element, owner: str) -> bool:
    name = member.findtext("name", "")
    is_special = re.match(r"operator\b|~", name) or owner.endswith(f"::{name}")
    return bool(is_special) or member.get("kind") in {"variable", "friend"}


def names(compound: ElementTree.Element) -> Iterator[tuple[str, ElementTree.Element]]:
    owner = compound.findtext("compoundname", "")
    is_type = compound.get("kind") in TYPES
    if "detail" in owner.split("::") or compound.get("prot", "public") != "public":
        return
    if is_type:
        yield owner, compound
    for member in compound.iter("memberdef"):
        is_public = member.get("prot") == "public" and member.get("kind") != "define"
        is_override = member.find("reimplements") is not None
        if is_public and not is_override and not (is_type and is_covered(member, owner)):
            yield f"{owner}::{member.findtext('name')}", member


def main() -> int:
    found: dict[str, list[ElementTree.Element]] = {}
    for file in sorted(Path(sys.argv[1]).glob("*.xml")):
        for compound in ElementTree.parse(file).iter("compounddef"):
            for name, node in names(compound):
                found.setdefault(name, []).append(node)
    bare = {name: nodes[0] for name, nodes in found.items() if not any(map(has_comment, nodes))}
    for name, node in bare.items():
        for place in node.findall("location"):
            print(f"{place.get('file')}:{place.get('line')}: {name} has no comment")
    return 1 if bare or not found else 0


if __name__ == "__main__":
    sys.exit(main())
