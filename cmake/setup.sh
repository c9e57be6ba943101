# shellcheck shell=bash disable=SC2034
# Installs what build.sh and CI need. Source it.

build_packages=(g++ cmake ninja-build libhwy-dev libfmt-dev nlohmann-json3-dev libcli11-dev
  libxxhash-dev liburing-dev libbenchmark-dev zlib1g-dev)
test_packages=(catch2 git libeigen3-dev libdlpack-dev librocksdb-dev libopenmpi-dev openmpi-bin)
agreed=no

say() { echo "build.sh: $*" >&2; }

fail() {
  say "$@"
  exit 2
}

cores() { nproc 2>/dev/null || getconf _NPROCESSORS_ONLN; }

has_gpu() { nvidia-smi -L &>/dev/null || [[ -e /dev/nvidiactl ]]; }

# Prints the CMake options of a CUDA build for this machine alone, one on each line. The runtime is
# shared so that a launcher can stand in for it.
cuda_settings() {
  # Without a GPU, PTX is enough, and spares the build its assembler.
  local architecture=80-virtual
  ! has_gpu || architecture=native
  printf -- '-D%s\n' "CMAKE_CUDA_ARCHITECTURES=${CUDAARCHS:-$architecture}" \
    CMAKE_CUDA_RUNTIME_LIBRARY=Shared "ROWPOOL_CUDA_TEST_LAUNCHER=${ROWPOOL_CUDA_TEST_LAUNCHER:-}"
}

# confirm QUESTION
confirm() {
  [[ $agreed == no && $EUID != 0 ]] || return 0
  [[ -t 0 ]] || return 1
  local answer
  read -r -p "build.sh: $1 [y/N] " answer
  [[ $answer == [yY]* ]]
}

# install_packages NAME...: elsewhere than on Debian's relatives, CMake fetches missing libraries.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    if ! command -v cmake >/dev/null || ! command -v ninja >/dev/null; then
      fail "install a C++20 compiler, CMake 3.25 or later, Ninja and git"
    fi
    return
  fi
  local name missing=() as_root=()
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null) == installed* ]] ||
      missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  say "missing packages: ${missing[*]}"
  confirm "install them with apt-get?" || fail "nothing was installed; install them, or pass --yes"
  [[ $EUID == 0 ]] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# python_environment NAME REQUIREMENTS: prints the folder of an environment outside the source tree.
python_environment() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/rowpool/$1
  if ! cmp -s "$2" "$folder/requirements.txt"; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv
    say "missing Python packages, for $folder: $(grep -v '^#' "$2" | xargs)"
    confirm "install them with pip?" || fail "nothing was installed; pass --yes to allow it"
    { python3 -m venv "$folder" && "$folder/bin/pip" install --quiet --requirement "$2"; } >&2 ||
      fail "pip could not install them"
    cp "$2" "$folder/requirements.txt"
  fi
  echo "$folder"
}

# conda_prefix NAME PACKAGE: prints a folder outside the source tree that has a package of
# conda-forge. Without micromamba, or without consent, it prints nothing.
conda_prefix() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/rowpool/$1
  if [[ ! -d $folder/lib ]]; then
    command -v micromamba >/dev/null && confirm "install $2 in $folder with micromamba?" || return 0
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$2" >&2 || return 0
  fi
  echo "$folder"
}
