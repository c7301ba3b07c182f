# shellcheck shell=bash
# Sourced with a toolkit's prefix: puts its commands on the path, and enters a new, empty folder.
prefix=$1
source_folder=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
workshop=$(mktemp -d -t 'a workshop.XXXXXX')
trap 'rm -rf "$workshop"' EXIT
cd "$workshop" || exit
export PATH=$prefix/bin:$PATH HF_HUB_OFFLINE=1 XDG_DATA_HOME=$workshop/share
unset TOOLKIT_PLUGIN_PATH

fail() {
  echo "error: $*" >&2
  exit 1
}

# Usage: blocks LANGUAGE PAGE
blocks() {
  awk -v fence="\`\`\`$1" '/^```/ { inside = $0 == fence; next } inside { print; seen = 1 }
    END { exit !seen }' "$2" || fail "$2 has no $1 block"
}

# Runs a page's sh blocks in this shell.
follow() {
  blocks sh "$1" >"$workshop/commands.sh"
  # shellcheck source=/dev/null
  source "$workshop/commands.sh"
}

# Enters a copy of an example.
copy_example() {
  cp -r "$source_folder/plugins/examples/$1" .
  cd "$1" || exit
}

# Writes a picture of 100 x 80 pixels, whose values are any bytes.
write_picture() {
  { printf 'P6\n100 80\n255\n' && head -c 24000 "$prefix/bin/toolkit-train"; } >"$1"
}
