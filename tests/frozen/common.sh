# shellcheck shell=bash
# Sourced by each test here. Its arguments are the folders of the commands and of the frozen plugin.
set -euo pipefail
export LC_ALL=C
frozen=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export frozen PATH=$1:$PATH TOOLKIT_PLUGIN_PATH=$2 XDG_DATA_HOME=$scratch
cd "$scratch"

fail() {
  printf 'FAILED: %s\n' "$*" >&2
  exit 1
}

# run STATUS COMMAND...    Leaves what it prints in out.txt and err.txt.
run() {
  local status=0
  "${@:2}" >out.txt 2>err.txt || status=$?
  ((status == $1)) || fail "${*:2} ended with $status, not $1:"$'\n'"$(cat err.txt)"
}

# expect_text FILE TEXT...
expect_text() {
  local text
  for text in "${@:2}"; do
    grep -qaF -- "$text" "$1" || fail "$1 lacks '$text':"$'\n'"$(head -c 3000 "$1")"
  done
}

# expect_keys JSON_FILE KEY...
expect_keys() {
  local key
  for key in "${@:2}"; do expect_text "$1" "\"$key\":"; done
}

# expect_subset WHAT PROMISED ACTUAL    Each line of the first file is one of the second.
expect_subset() {
  local promised missing
  promised=$(grep -v -e '^#' -e '^$' "$2") || fail "$1: nothing to look for"
  missing=$(comm -23 <(sort -u <<<"$promised") <(sort -u "$3"))
  [[ -z $missing ]] || fail "$1:"$'\n'"$missing"
}

# expect_near EXPECTED ACTUAL    Both files have the same words, and numbers within 0.002.
expect_near() {
  paste <(tr ' ' '\n' <"$1") <(tr ' ' '\n' <"$2") | awk -F '\t' '
    $1 != $2 && !($1 ~ /^[-0-9]/ && $2 ~ /^-?[0-9]/ && ($1 - $2) ^ 2 < 0.002 ^ 2) { print; bad = 1 }
    END { exit bad || NR < 2 }' || fail "$2 differs from $1"
}

# declared INCLUDE_FOLDER HEADER    A line for each thing of ours in it: "struct TYPE",
# "member TYPE NAME", "pointer TYPE NAME" for a member that is a function, "constant NAME" and
# "function NAME".
declared() {
  "${CC:-cc}" -E -P -I "$1" "$1/$2" | tr '\n' ' ' | sed -E 's/[;{]/&\n/g' | awk '
    function last_word(text) { sub(/[^A-Za-z0-9_]*$/, "", text); sub(/.*[^A-Za-z0-9_]/, "", text); return text }
    { for (rest = $0; match(rest, /TK_[A-Z0-9_]+/); rest = substr(rest, RSTART + RLENGTH))
        print "constant", substr(rest, RSTART, RLENGTH) }
    /struct tk_[a-z_]+ *[{]/ { type = last_word($0); depth = 1; print "struct", type; next }
    !depth { if (match($0, /tk_[a-z_]+[(]/)) print "function", substr($0, RSTART, RLENGTH - 1); next }
    /[{]/ { ++depth; next }
    /[}]/ { if (!--depth) next }
    depth > 1 { next }
    match($0, /[(][*][a-z_]+[)]/) { print "pointer", type, substr($0, RSTART + 2, RLENGTH - 3); next }
    { print "member", type, last_word($0) }' | sort -u
}
