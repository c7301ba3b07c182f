#!/usr/bin/env bash
# Checks that each relative link, anchor and picture of README.md and docs/ exists, that the README
# links to every page, and that every picture is shown.
# Usage: links.sh SOURCE_FOLDER
set -euo pipefail
cd "$1"
status=0
declare -A linked in_readme

complain() {
  echo "error: $*" >&2
  status=1
}

# The page with its fenced blocks emptied, so that lines keep their numbers.
prose() { awk '/^ *```/ { fenced = !fenced } { print fenced ? "" : $0 }' "$1"; }

# As GitHub makes them: a repeated heading gets a number.
anchors() {
  prose "$1" | sed -nE '/^#+ /{ s/^#+ //; s/\]\([^)]*\)//g; s/[^[:alnum:] _-]//g; s/ /-/g; p }' |
    awk '{ name = tolower($0); print seen[name]++ ? name "-" seen[name] - 1 : name }'
}

# LINE:TARGET for each link that is not in code.
links() { prose "$1" | sed -E 's/\x60[^\x60]*\x60//g; s/^    .*//' | grep -noP '\]\(\K[^) ]+'; }

for page in README.md docs/*.md; do
  while IFS=: read -r line target; do
    [[ ! $target =~ ^[a-z]+: ]] || continue
    path=${target%%#*}
    file=$(realpath -m --relative-to=. "$(dirname "$page")/${path:-${page##*/}}")
    linked[$file]=1
    [[ $page != README.md ]] || in_readme[$file]=1
    if [[ ! -e $file || $file == ../* ]]; then
      complain "$page:$line: there is no $file"
    elif [[ $file == *.md && $target == *#* ]] && ! grep -qxF -- "${target#*#}" <(anchors "$file"); then
      complain "$page:$line: $file has no heading #${target#*#}"
    fi
  done < <(links "$page")
done

for page in docs/*.md; do
  [[ -n ${in_readme[$page]:-} ]] || complain "README.md does not link to $page"
done
for picture in docs/pictures/*; do
  [[ -n ${linked[$picture]:-} ]] || complain "no page shows $picture"
done
exit $status
