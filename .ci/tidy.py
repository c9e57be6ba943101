"""Runs clang-tidy on each C and C++ file of a build, once.

Usage: tidy.py BUILD_DIR CLANG_TIDY NODES [FOLDER]

Most of its time goes into headers, so files are checked in the batches of the unity build. NODES is
the analyzer's budget for each function; its default would take a third of an hour in all. With a
FOLDER, only the files in it are checked.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONFIGS = Path(__file__).resolve().parents[1]


def sources_of(file: Path) -> list[str]:
    if file.name.startswith("unity_"):
        return re.findall(r'#include "(.*)"', file.read_text())
    return [str(file)]


def batches(build: Path, folder: Path, only: Path) -> list[dict[str, str]]:
    """A file that is compiled twice is checked for CUDA, since it may have code for that alone."""
    commands = json.loads((build / "compile_commands.json").read_text())
    commands.sort(key=lambda each: "ROWPOOL_HAS_CUDA" not in each["command"])
    seen: set[str] = set()
    made: list[dict[str, str]] = []
    for each in commands:
        listed = [name for name in sources_of(Path(each["file"])) if only in Path(name).parents]
        fresh = [name for name in listed if name not in seen and not name.endswith(".cu")]
        seen.update(fresh)
        if len(fresh) > 1:
            # The analyzer looks into included sources only if the file has this name.
            tests = "tests" if "/tests/" in fresh[0] else "."
            file = folder / tests / f"UnifiedSource{len(made)}{Path(fresh[0]).suffix}"
            file.write_text("".join(f'#include "{name}"  // NOLINT\n' for name in fresh))
            fresh = [str(file)]
        for name in fresh:
            command = each["command"].replace(each["file"], name)
            made.append({"directory": each["directory"], "command": command, "file": name})
    return made


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    folder = build / "tidy"
    for place in (".", "tests"):
        (folder / place).mkdir(exist_ok=True)
        (folder / place / ".clang-tidy").write_text((CONFIGS / place / ".clang-tidy").read_text())
    commands = batches(build, folder, CONFIGS.joinpath(*sys.argv[4:]))
    (folder / "compile_commands.json").write_text(json.dumps(commands))
    budget = ["-Xclang", "-analyzer-config", "-Xclang", f"max-nodes={sys.argv[3]}"]

    def passes(file: str) -> bool:
        command = [sys.argv[2], "-p", str(folder), "--quiet", file]
        command += [f"--extra-arg={word}" for word in budget]
        # The build may have flags that only GCC knows.
        command.append("--extra-arg=-Wno-ignored-optimization-argument")
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        print(done.stdout + (done.stderr if done.returncode else ""), end="", flush=True)
        return done.returncode == 0

    # The long batches first, so that no core is left with one at the end.
    files = sorted((each["file"] for each in commands), key=lambda name: "Unified" not in name)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(passes, files))) else 1


if __name__ == "__main__":
    sys.exit(main())
