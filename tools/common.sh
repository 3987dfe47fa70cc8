# shellcheck shell=bash
# Sourced by every script in this directory.

set -euo pipefail

TOOLS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
ROOT=$(dirname "$TOOLS")
export TOOLS ROOT
export PG_CONFIG=${PG_CONFIG:-pg_config}
export PG_CLUSTERING_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/pg_clustering
export PYTHONDONTWRITEBYTECODE=1
export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
export OUT=build${SANITIZE:+/$SANITIZE}

# Debian's python3-* packages serve this interpreter, whichever one comes first on PATH.
export SYSTEM_PYTHON=/usr/bin/python3

say() { echo "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

# CXX may hold options after the compiler's name.
run_compiler() {
  local command
  read -ra command <<<"${CXX:-g++}"
  "${command[@]}" "$@"
}

# The option that makes clang use the compiler's C++ library, not the distribution's.
get_clang_toolchain_option() { echo "--gcc-install-dir=$(dirname "$(run_compiler -print-libgcc-file-name)")"; }

extension_version() { sed -n "s/^default_version = '\(.*\)'/\1/p" "$ROOT/extension.control"; }

# Runs the PGXS half of the Makefile. Variables passed to an outer make arrive through the environment;
# its flags do not, because its jobserver is not accessible here.
project_make() {
  MAKEFLAGS='' make -C "$ROOT" --no-print-directory --silent "$@"
}

# Builds the specified goals. The lock lets several commands share one checkout.
build() {
  mkdir -p "$ROOT/build"
  (
    flock 9
    project_make -j"$(nproc)" CXX_LAUNCHER="$(command -v ccache || true)" "$@" >&2
  ) 9>"$ROOT/build/lock"
}
