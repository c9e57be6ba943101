"""Shows that layers.py accepts each allowed kind of include, and refuses each other kind."""

import unittest

from layers import violations

TREE = {
    "include/rowpool/core/status.hpp": "",
    "include/rowpool/ops/scans.hpp": "#include <rowpool/core/status.hpp>",
    "include/rowpool/cache/detail/sets.hpp": "",
    "include/rowpool/ops.hpp": "#include <rowpool/ops/scans.hpp>",
    "include/rowpool/all.hpp": "#include <rowpool/ops.hpp>",
    "kernels/cuda/pool.cuh": "",
    "src/io/files.hpp": "",
    "src/support/worker.hpp": "",
    "src/reference/reference.hpp": "",
    "benchmarks/timer.hpp": "",
    "tests/support/test.hpp": "",
}
ALLOWED = [
    ("include/rowpool/cache/a.hpp", "<rowpool/ops/scans.hpp>"),
    ("include/rowpool/cache/a.hpp", "<rowpool/all.hpp>"),
    ("include/rowpool/a.hpp", "<rowpool/cache/detail/sets.hpp>"),
    ("include/rowpool/core/a.hpp", "<vector>"),
    ("src/io/a.cpp", '"src/io/files.hpp"'),
    ("src/io/a.cpp", '"src/support/worker.hpp"'),
    ("src/cuda/a.cu", '"kernels/cuda/pool.cuh"'),
    ("benchmarks/a.cpp", '"src/reference/reference.hpp"'),
    ("tests/io/a.cpp", '"src/io/files.hpp"'),
]
REFUSED = [
    ("include/rowpool/core/a.hpp", "<rowpool/ops/scans.hpp>"),
    ("include/rowpool/core/a.hpp", '"../ops/scans.hpp"'),
    ("include/rowpool/core/a.hpp", "<rowpool/all.hpp>"),
    ("include/rowpool/ops/detail/a.hpp", "<rowpool/cache/detail/sets.hpp>"),
    ("include/rowpool/unlisted/a.hpp", "<vector>"),
    ("include/rowpool/a.hpp", '"src/support/worker.hpp"'),
    ("src/storage/a.cpp", '"src/io/files.hpp"'),
    ("src/support/a.hpp", '"src/io/files.hpp"'),
    ("src/cpu/a.cpp", '"kernels/cuda/pool.cuh"'),
    ("src/io/a.cpp", '"src/reference/reference.hpp"'),
    ("src/io/a.cpp", '"tests/support/test.hpp"'),
    ("src/harness/a.hpp", '"benchmarks/timer.hpp"'),
    ("benchmarks/a.cpp", '"src/io/files.hpp"'),
    ("examples/a.cpp", '"src/support/worker.hpp"'),
    ("tests/io/a.cpp", '"benchmarks/timer.hpp"'),
]


def blamed(file: str, included: str) -> list[str]:
    return [line.split(":")[0] for line in violations(TREE | {file: f"#include {included}"})]


class LayersTest(unittest.TestCase):
    def test_allowed(self) -> None:
        for file, included in ALLOWED:
            with self.subTest(file=file, included=included):
                self.assertEqual(blamed(file, included), [])

    def test_refused(self) -> None:
        for file, included in REFUSED:
            with self.subTest(file=file, included=included):
                self.assertEqual(blamed(file, included), [file])


if __name__ == "__main__":
    unittest.main()
