# shellcheck shell=bash
# Installs what the project needs. Sourced by tools/dev.

say() { printf 'dev: %s\n' "$*" >&2; }
die() { say "$*"; exit 2; }

listed_in() { sed -e 's/#.*//' -e '/^[[:space:]]*$/d' "$1"; }

has_apt() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

# Installs those of the named Debian packages that are missing.
install_packages() {
  has_apt || return 0  # Elsewhere, need_programs and CMake name what is missing.
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "run this as root first: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

need_programs() {
  local program missing=()
  for program in "$@"; do
    command -v "$program" >/dev/null || missing+=("$program")
  done
  ((${#missing[@]} == 0)) || die "install these programs first: ${missing[*]}"
}

# Installs a requirements file into the virtual environment, unless it was installed as it is now.
install_requirements() {
  local file=$1 stamp
  stamp=$VENV/installed-$(basename "$file")
  cmp -s "$file" "$stamp" && [[ -x $VENV/bin/python ]] && return 0
  if [[ ! -x $VENV/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv
    need_programs python3
    say "creating a virtual environment in $VENV"
    python3 -m venv "$VENV" >&2
  fi
  say "installing from PyPI: $(listed_in "$file" | xargs)"
  "$VENV/bin/pip" install --quiet --requirement "$file" >&2
  cp "$file" "$stamp"
}
