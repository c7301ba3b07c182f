#!/usr/bin/env bash
# Fills a run's disk at each of its writes in turn: on a tmpfs of 1 page, then of 2, and so on.
# Usage: full_disk.sh BUILD_FOLDER
set -euo pipefail
build=$1

if [[ ${2:-} != inside ]]; then
  isolate=(unshare --mount)
  [[ $(id -u) == 0 ]] || isolate+=(--map-root-user)
  if ! "${isolate[@]}" mount -t tmpfs none /tmp; then
    echo "Skipped: mount namespaces cannot be made here"
    exit 77
  fi
  exec "${isolate[@]}" "$0" "$build" inside
fi

scratch=$(mktemp -d)
cd "$scratch"
mkdir disk
mount -t tmpfs none disk
trap 'umount "$scratch/disk"; rm -r "$scratch"' EXIT
fail() {
  echo "error: with $pages pages, $1" >&2
  cat log >&2
  exit 1
}
train() { "$build/bin/toolkit-train" --plugin-path "$build/tests/plugins" "$@" >log 2>&1; }
tensors() { tail -c +$(($(od -An -tu8 -N8 "$1") + 9)) "$1"; }

tiny=(--plugin tiny --set checkpoint.every=2)
train "${tiny[@]}" --out unbroken
resumed=0
for ((pages = 1; ; ++pages)); do
  rm -rf disk/run
  mount -o "remount,size=$((pages * 4))k" disk
  train "${tiny[@]}" --out disk/run && break
  (($? == 1)) || fail "the exit status is not 1"
  grep -q '^error: disk/run/.*No space left on device' log || fail "the cause is not named"
  [[ -z $(find disk -name '*.tmp') ]] || fail "a temporary file is left"

  mount -o remount,size=16m disk
  if [[ -e disk/run/last.safetensors ]]; then
    train --resume disk/run || fail "the run does not resume"
    resumed=$((resumed + 1))
  else
    train "${tiny[@]}" --out disk/run || fail "the folder neither resumes nor is free"
  fi
  for name in last best; do
    cmp <(tensors "disk/run/$name.safetensors") <(tensors "unbroken/$name.safetensors") ||
      fail "$name.safetensors is not an unbroken run's"
  done
  ! grep -E '."event".*"event"|[^}]$' disk/run/metrics.jsonl || fail "a line is torn"
done
((resumed >= 5)) || fail "only $resumed runs met a full disk"
grep -q 'warning: report.html was not refreshed.*No space' log || fail "the missing report is not reported"
