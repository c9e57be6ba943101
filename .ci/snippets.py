"""Checks that each C or C++ block of the docs is part of a file that the build compiles."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def squeezed(code: str) -> str:
    return re.sub(r"\s", "", code)


def main() -> int:
    examples = (file for file in (ROOT / "examples").rglob("*") if file.suffix in {".c", ".cpp"})
    compiled = [squeezed(file.read_text()) for file in examples]
    strays = [
        f"{page.relative_to(ROOT)}: no example has\n{block}"
        for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))
        for block in re.findall(r"^```c(?:pp)?\n(.*?)^```", page.read_text(), re.S | re.M)
        if not any(squeezed(block) in code for code in compiled)
    ]
    print(*strays, sep="\n", end="")
    return 1 if strays else 0


if __name__ == "__main__":
    sys.exit(main())
