#!/usr/bin/env bash
# Each line of flags.txt is a command with flags that it must take. One more flag follows, and must
# be the first that it does not know.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

# These are read before the rest.
mkdir DIR
cp "$frozen/format_1/checkpoint.safetensors" .
echo '{}' >recipe.yaml
printf 'FROZEN: {WIDTH: 2}\nSOLVER: {}\n' >foreign.yaml

while read -r -a words; do
  run 2 "${words[@]}" --not-a-flag
  expect_text err.txt "unknown flag '--not-a-flag'"
done < <(sed -e '/^#/d' -e '/^$/d' "$frozen/interface/flags.txt" | tr '\n' ' ' | sed 's/ *\btoolkit-/\n&/g; s/$/\n/' | sed 1d)

for command in train eval predict export data plugins; do
  run 0 "toolkit-$command" --version
  expect_text out.txt 'plugin ABI 1.'
  run 0 "toolkit-$command" --help
  expect_text out.txt "Usage: toolkit-$command"
done
