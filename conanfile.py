"""The Conan 2 recipe of the CPU libraries and the C ABI. `conan create .` builds the package."""

import re
from pathlib import Path

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, cmake_layout


class Rowpool(ConanFile):  # type: ignore[misc]
    name = "rowpool"
    description = "Embedding lookup and training kernels"
    package_type = "static-library"
    settings = ("os", "arch", "compiler", "build_type")
    generators = ("CMakeDeps", "CMakeToolchain")
    exports_sources = ("CMakeLists.txt", "cmake/*", "include/*", "kernels/*", "src/*")

    def set_version(self) -> None:
        header = Path(self.recipe_folder, "include/rowpool/core/version.hpp").read_text()
        self.version = re.findall(r'version = "(.*)"', header)[0]

    def requirements(self) -> None:
        self.requires("highway/1.0.3", transitive_headers=True)
        self.requires("nlohmann_json/3.11.2")
        self.requires("xxhash/0.8.2")

    def validate(self) -> None:
        check_min_cppstd(self, 20)

    def layout(self) -> None:
        cmake_layout(self)

    def build(self) -> None:
        # What only the build's machine might have is left out.
        unwanted = ("BUILD_TESTS", "BUILD_BENCHMARKS", "BUILD_EXAMPLES", "CUDA", "IO_URING")
        variables = {f"ROWPOOL_{name}": "OFF" for name in unwanted}
        variables |= {"CMAKE_DISABLE_FIND_PACKAGE_MPI": "ON", "ROWPOOL_ROCKSDB_LIBRARY": "OFF"}
        cmake = CMake(self)
        cmake.configure(variables)
        cmake.build()

    def package(self) -> None:
        CMake(self).install()

    def package_info(self) -> None:
        # Users get Rowpool's own CMake package, with its components.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["lib/cmake/rowpool"]
