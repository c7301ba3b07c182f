#!/usr/bin/env bash
# Trains across two network namespaces as two hosts, and cuts the link between them.
# Usage: two_hosts.sh BUILD_FOLDER
set -euo pipefail
build=$1

if [[ ${2:-} != inside ]]; then
  isolate=(unshare --net)
  [[ $(id -u) == 0 ]] || isolate+=(--map-root-user)
  if ! "${isolate[@]}" ip link add one type veth peer name two; then
    echo "Skipped: network namespaces cannot be made here"
    exit 77
  fi
  exec "${isolate[@]}" "$0" "$build" inside
fi

scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; rm -r "$scratch"' EXIT
cd "$scratch"
fail() {
  echo "error: $1" >&2
  tail -n 5 ./*.log >&2
  exit 1
}

# This namespace is the first host, and a sleeping process holds the second's.
unshare --net sleep 600 &
holder=$!
until [[ $(readlink /proc/$holder/ns/net) != "$(readlink /proc/self/ns/net)" ]]; do sleep 0.05; done
second=(nsenter --net --target "$holder")
ip link add one type veth peer name two netns "$holder"
ip address add 192.0.2.1/24 dev one
"${second[@]}" ip address add 192.0.2.2/24 dev two
for link in lo one; do ip link set "$link" up; done
for link in lo two; do "${second[@]}" ip link set "$link" up; done

train=("$build/bin/toolkit-train" --plugin-path "$build/tests/plugins")
tiny=(--plugin tiny --batch-size 2 --sync)
start_both() {
  local flags=(--world-size 2 --dist-url tcp://192.0.2.1:29500 "$@")
  timeout 100 "${train[@]}" "${flags[@]}" --rank 0 >0.log 2>&1 &
  ranks=($!)
  timeout 100 "${second[@]}" "${train[@]}" "${flags[@]}" --rank 1 >1.log 2>&1 &
  ranks+=($!)
}
expect_status() {
  for rank in 0 1; do
    wait "${ranks[rank]}" && status=0 || status=$?
    ((status == $1)) || fail "rank $rank exited with $status, not $1"
  done
}
losses() { grep -o '"loss": *[^,]*' "$1/metrics.jsonl"; }

start_both "${tiny[@]}" --out hosts
expect_status 0
"${train[@]}" "${tiny[@]}" --nproc 2 --out local >local.log 2>&1
[[ $(losses hosts) == "$(losses local)" && -n $(losses hosts) ]] || fail "the losses are not one host's"

timeout=3
start_both "${tiny[@]}" --epochs 1000000 --dist-timeout "$timeout" --out cut
until grep -q 'Epoch 2/' 0.log; do kill -0 "${ranks[0]}" && sleep 0.05; done
SECONDS=0
ip link set one down
expect_status 1
((SECONDS >= timeout - 1 && SECONDS <= timeout + 20)) || fail "they ended after $SECONDS s"
grep -q "error: rank 1 has not answered for $timeout s" 0.log || fail "rank 0 does not name rank 1"
grep -q "error: rank 0 has not answered for $timeout s" 1.log || fail "rank 1 does not name rank 0"

ip link set one up
start_both --resume cut --max-time 1s
expect_status 0
grep -q 'Resuming after step [1-9]' 0.log || fail "the run did not resume"
