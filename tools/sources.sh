# shellcheck shell=bash
# Shared by lint and format: sorts the specified files, or all of the project's, by language, and finds the tools.

cd "$ROOT" || exit

cpp_files=()
python_files=()
shell_files=()

files=("$@")
((${#files[@]} > 0)) || files=(src test tools .ci)
ls -d "${files[@]}" >/dev/null
while read -r file; do
  case $file in
    *.cpp | *.h) cpp_files+=("$file") ;;
    *.py) python_files+=("$file") ;;
    *.sh) shell_files+=("$file") ;;
    *) if grep -Iq '^#!/usr/bin/env bash' "$file"; then shell_files+=("$file"); fi ;;
  esac
done < <(find "${files[@]}" -type f -exec realpath --relative-to=. {} + | sort)

((${#cpp_files[@]} == 0)) || "$TOOLS/install-packages" clang-format-22
if ((${#python_files[@]} > 0)); then
  # The libraries are there for their type annotations.
  python_tools=$("$TOOLS/conda-environment" python=3.12 ruff=0.16 mypy=1.20 numpy psycopg pytest)
  ruff() { "$python_tools/bin/ruff" "$@"; }
  mypy() { "$python_tools/bin/mypy" "$@"; }
fi
