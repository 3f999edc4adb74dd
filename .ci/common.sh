# What the scripts of this folder start with. Each installs what it needs, and can run alone.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
# Tools that Debian lacks are kept outside the checkout, so that each machine fetches them once.
tools=${QUERN_CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/quern-ci}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Tests that need OpenCL, a NATS server or an EVM pass without one. These make them fail instead.
export QUERN_REQUIRE_OPENCL=1 QUERN_REQUIRE_NATS=1 QUERN_REQUIRE_EVM=1 QUERN_REQUIRE_BITCOINJS=1

# Runs a command that needs the network, up to three times.
fetch() {
  timeout 600 "$@" || { sleep 10 && timeout 600 "$@"; } || { sleep 30 && timeout 600 "$@"; }
}

apt_get() {
  local as_root=()
  [[ $(id -u) = 0 ]] || as_root=(sudo)
  fetch "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
}

# Installs Debian packages, unless all are there.
need_packages() {
  local installed
  installed=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>/dev/null || true)
  if [[ $(grep -cx installed <<<"$installed") -lt $# ]]; then
    # One source that fails is no reason to give up on the others.
    apt_get update || true
    apt_get install -y --no-install-recommends "$@" >/dev/null
  fi
}

# need_conda FOLDER PACKAGE...: installs conda-forge's packages in $tools/FOLDER, unless that is
# done. It fails on a machine without micromamba.
need_conda() {
  local prefix=$tools/$1
  [[ ! -e $prefix/complete ]] || return 0
  command -v micromamba >/dev/null || return 1
  rm -rf "$prefix"
  fetch micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "${@:2}" >/dev/null &&
    touch "$prefix/complete"
}

need_opencl() {
  need_packages pocl-opencl-icd ocl-icd-libopencl1
}
