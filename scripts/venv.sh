# Functions for tests/run, samples/run and .ci/run. Source this file from the root of the checkout.

PROJECT_PYTHON_VERSION=$(tr -d '[:space:]' <.python-version)

# has_python_version EXECUTABLE VERSION
has_python_version() {
  [ "$("$1" -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)" = "$2" ]
}

# find_python VERSION: prints the path of an interpreter of that version, whatever `python3` is.
find_python() {
  local version=$1 candidate
  for candidate in \
    "${PYTHON:-}" \
    "python$version" \
    python3 \
    "$(PYENV_VERSION=$version pyenv which python 2>/dev/null)" \
    "$(uv python find --no-project "$version" 2>/dev/null)"; do
    if has_python_version "$candidate" "$version"; then
      "$candidate" -c 'import sys; print(sys.executable)'
      return
    fi
  done
  echo "error: Python $version was not found. Install it, for example with \`uv python install $version\`" \
    "or \`pyenv install $version\`, or set PYTHON to its path." >&2
  return 1
}

# activate_venv VERSION DIRECTORY: creates the environment if it is absent, with uv in it.
activate_venv() {
  local version=$1 directory=$2 python
  if [ ! -x "$directory/bin/python" ]; then
    python=$(find_python "$version") || return
    "$python" -m venv "$directory"
  elif ! has_python_version "$directory/bin/python" "$version"; then
    echo "error: $directory is not a Python $version environment. Delete it, or set VENV to another directory." >&2
    return 1
  fi
  source "$directory/bin/activate"
  # uv downloads torch's several gigabytes in parallel.
  [ -x "$directory/bin/uv" ] || python -m pip install --quiet uv
}
