#!/usr/bin/env bash
# Gets Rowpool as the users of pip and Conan do. Usage: managers.sh FOLDER_OF_PYTHON_AND_CONAN
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
tools=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# A repository of the working tree, so that uncommitted changes are tested too.
mkdir repository
cp -r "$root"/{CMakeLists.txt,conanfile.py,pyproject.toml,cmake,docs,include,kernels,python,src} repository
git -C repository init --quiet --initial-branch main
git -C repository add .
git -C repository -c user.name=test -c user.email=test@example.com commit --quiet -m Test

"$tools/python" -m venv user
user/bin/pip install --quiet "git+file://$work/repository"
user/bin/python -c 'import rowpool
assert rowpool.embedding_bag(rowpool.quantize([[1], [2]], "fp16"), [0, 1], [0, 2]) == 3'
echo "packaging: pip installs from a git URL"

# The recipe's dependencies are taken from the system, so that no remote is needed.
export CONAN_HOME=$work/conan
cat >profile <<END
include(default)
[settings]
compiler.cppstd=20
[platform_requires]
$(sed -n 's/.*self.requires("\([^"]*\)".*/\1/p' repository/conanfile.py)
END
"$tools/conan" profile detect -vquiet
"$tools/conan" create repository --profile profile --no-remote -vwarning
"$tools/conan" install --requires 'rowpool/[*]' --profile profile --no-remote -vwarning \
  --generator CMakeToolchain --generator CMakeDeps --output-folder consumer
cmake -S "$root/examples/find_package" -B consumer -G Ninja -DCMAKE_BUILD_TYPE=Release --toolchain "$work/consumer/conan_toolchain.cmake"
cmake --build consumer
[[ $(consumer/quickstart) == "40 42 44 46 "* ]]
echo "packaging: a program builds against the Conan package"
