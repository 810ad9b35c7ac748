# Sourced with the name of an extra, or "". Makes .venv when it is missing, installs this
# checkout into it when pyproject.toml has changed, and sets ROOT and VENV.
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/.venv
installed=$VENV/installed-${1:-base}.toml

if [ ! -x "$VENV/bin/python" ]; then
  "${PYTHON:-python3}" -m venv "$VENV"
fi
if ! cmp -s "$ROOT/pyproject.toml" "$installed"; then
  echo "Installing into $VENV ..." >&2
  "$VENV/bin/python" -m pip install --quiet --editable "$ROOT${1:+[$1]}" >&2
  cp "$ROOT/pyproject.toml" "$installed"
fi
