# shellcheck shell=bash
# Debian packages for the scripts beside this folder.

as_root() {
  if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

# Installs those of the named packages that are missing. Without apt it only lists them.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt. Baton needs the equivalents of these Debian 12 packages:" >&2
    printf '  %s\n' "$@" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}"
}

need_apt() {
  command -v apt-get >/dev/null || { echo "Unpacking $* needs Debian's apt-get." >&2 && exit 1; }
}

# download_packages FOLDER APT_ARGUMENT...
download_packages() {
  (cd "$1" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${@:2}")
}

# unpack_downloads FOLDER: into its files/.
unpack_downloads() {
  local archive
  for archive in "$1"/*.deb; do
    dpkg -x "$archive" "$1/files"
    rm "$archive"
  done
}

# fetch_packages FOLDER PACKAGE...: downloads them, with fresh package lists if need be.
fetch_packages() {
  need_apt "${@:2}"
  download_packages "$@" || { as_root apt-get update -qq && download_packages "$@"; }
}

# unpack_packages FOLDER PACKAGE...: without installing them.
unpack_packages() {
  fetch_packages "$@"
  unpack_downloads "$1"
}

# unpack_from_suite FOLDER SUITE PACKAGE...: from the system's mirror, leaving its own lists alone.
unpack_from_suite() {
  need_apt "${@:3}"
  local apt=$1/apt mirror
  # shellcheck disable=SC2016 # apt expands it.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ -n $mirror ]] || { echo "apt knows no Debian mirror: run apt-get update." >&2 && exit 1; }
  mkdir -p "$apt"/{lists/partial,none}
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" \
    >"$apt/sources.list"
  local options=(-o "Dir::Etc::sourcelist=$apt/sources.list" -o "Dir::Etc::sourceparts=$apt/none"
    -o "Dir::State::lists=$apt/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$apt"
    -o APT::Sandbox::User="$(id -un)")
  apt-get update -qq "${options[@]}"
  download_packages "$1" "${options[@]}" "${@:3}"
  rm -r "$1/apt"
  unpack_downloads "$1"
}
