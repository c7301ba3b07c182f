#!/usr/bin/env bash
# Runs a page's ```sh blocks in order, in a folder that has the data that the manual speaks of.
# Usage: follow.sh PAGE BUILD_FOLDER
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
page=$(realpath "$1")
# shellcheck source=tests/authors/workshop.sh
source "$here/../authors/workshop.sh" "$(realpath "$2")"
export XDG_CACHE_HOME=$workshop/cache
unset HF_HOME HF_HUB_CACHE
"$here/make_data.sh"

# Usage: value_of FLAG ARGUMENT...
value_of() {
  local flag=$1
  while shift && (($#)); do
    if [[ $1 == "$flag" ]]; then echo "$2"; fi
  done
}

# Usage: run COMMAND ARGUMENT...
run() {
  local out
  out=$(value_of --out "$@")
  echo "+ $*"
  "$prefix/bin/$1" "${@:2}" || fail "$1 exited with $?"
  echo "$1" >>commands_run
  [[ -z $out || -n $(find "$out" -type f -size +0) ]] || fail "$1 wrote nothing to $out"
  [[ " $* " != *" --overlay "* ]] || compgen -G "$out/overlays/*.jpg" >/dev/null || fail "$1 drew nothing"
}

# These stand in for the commands. They only cut the budget and add flags, which make a run short and
# small.
toolkit-train() {
  local flags=(--max-steps 1 --backbone none --threads 1) budget
  budget=$(value_of --budget "$@")
  [[ -z $budget ]] || set -- "${@/#"$budget"/60s}"
  case $(value_of --plugin "$@") in
    unet_pipe) flags+=(--set model.n_feat=2) ;;
    pranet) flags+=(--set input_size=32 --set train.scales=1) ;;
    *) [[ $* == *my_scans* || $* == *my_outlines* || $* == *my_pictures* ]] || flags+=(--set input_size=64) ;;
  esac
  [[ -n $(value_of --data "$@") ]] || flags+=(--set dataset.val=2 --set dataset.test=2)
  run toolkit-train "$@" "${flags[@]}"
}
toolkit-eval() {
  [[ -n $(value_of --metric "$@") ]] || set -- "$@" --threads 1
  run toolkit-eval "$@"
}
toolkit-predict() { run toolkit-predict "$@" --threads 1; }
toolkit-export() { run toolkit-export "$@"; }
toolkit-data() { run toolkit-data "$@"; }

follow "$page"

for command in toolkit-data toolkit-train toolkit-predict; do
  grep -sqx "$command" commands_run || fail "no sh block runs $command"
done

# What the text says is in a command's --out, such as `runs/first/report.html`, must be there.
while read -r path; do
  while read -r out; do
    [[ $path != "$out"/* || -e $path ]] || fail "the commands do not make $path"
  done < <(grep -oP -- '--out \K\S+' <(blocks sh "$page"))
done < <(grep -oP '\x60\K[\w./]+(?=\x60)' "$page")
