#!/usr/bin/env bash
# Gives ranks the name of rank 0's host, in two network namespaces that each resolve it their own way.
# Usage: host_names.sh BUILD_FOLDER
set -euo pipefail
build=$1

if [[ ${2:-} != inside ]]; then
  isolate=(unshare --net --mount)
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

# These namespaces are the first host, and a sleeping process holds the second's.
unshare --net --mount sleep 600 &
holder=$!
until [[ $(cat /proc/$holder/comm) == sleep ]]; do sleep 0.05; done
second=(nsenter --net --mount --target "$holder" --wd="$scratch")
ip link add one type veth peer name two netns "$holder"
ip address add 192.0.2.1/24 dev one
"${second[@]}" ip address add 192.0.2.2/24 dev two
for link in lo one; do ip link set "$link" up; done
for link in lo two; do "${second[@]}" ip link set "$link" up; done
printf '%s\n' '127.0.0.1 localhost' '127.0.1.1 first' '192.0.2.1 listed' >first.hosts
printf '%s\n' '127.0.0.1 localhost' '192.0.2.1 first listed' >second.hosts
mount --bind "$scratch/first.hosts" /etc/hosts
"${second[@]}" mount --bind "$scratch/second.hosts" /etc/hosts

# meet NAME ADDRESS [WHERE...]: rank 0 listens at that address alone, and rank 1 comes from there.
meet() {
  local train=(timeout 100 "$build/bin/toolkit-train" --plugin-path "$build/tests/plugins" --plugin tiny
    --max-steps 1 --out "$1" --world-size 2 --dist-timeout 30 --dist-url "tcp://$1:29611")
  "${train[@]}" --rank 0 >0.log 2>&1 &
  local first=$! listening=
  until [[ -n $listening ]]; do
    kill -0 "$first" || fail "rank 0 did not listen for $1"
    sleep 0.05
    listening=$(ss -Hltn 'sport = 29611' | awk '{print $4}')
  done
  [[ $listening == "$2:29611" ]] || fail "for $1, rank 0 listens at $listening"
  "${@:3}" "${train[@]}" --rank 1 >1.log 2>&1 || fail "rank 1 failed to meet at $1"
  wait "$first" || fail "rank 0 failed to meet at $1"
}
meet LOCALHOST 127.0.0.1
meet listed 192.0.2.1 "${second[@]}"
meet first 192.0.2.1 "${second[@]}"
rm -r first
meet first 192.0.2.1
