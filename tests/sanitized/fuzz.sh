#!/usr/bin/env bash
# Fuzzes one parser, from seeds that it makes. What libFuzzer learns and finds stays in
# build/sanitized/fuzz. Unless told otherwise, it runs for ten minutes.
# Usage: fuzz.sh BUILD_FOLDER TARGET [LIBFUZZER_OPTION...]
set -euo pipefail
tests=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$(realpath "$1")
target=$2
shift 2
# shellcheck source=tests/sanitized/environment.sh
source "$tests/sanitized/environment.sh" "$build"

work=$sanitized/fuzz/$target
mkdir -p "$work/corpus"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
mkdir "$scratch/seeds"
cd "$scratch"

# The first byte of a seed of labels chooses its file; see fuzz.cpp.
seed_labels() {
  printf '0%s\n' $'0 0.5 0.5 0.25 0.25\n1 0.1 0.1 0.9 0.1 0.5 0.9' >seeds/yolo
  printf '1%s\n' $'path: .\ntrain: [images]\nval: images\nnc: 2\nnames: {0: a, 1: b}' >seeds/yaml
  printf '2%s\n' 'a.jpg 1,2,5,6,1 0,0,3,3,2' >seeds/list
  printf '3%s' '<annotation><filename>a.jpg</filename><size><width>8</width><height>8</height></size>
<object><name>a</name><difficult>0</difficult><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax>
<ymax>6.5</ymax></bndbox></object></annotation>' >seeds/xml
  printf '4%s' '{"images":[{"id":1,"file_name":"a.jpg","width":8,"height":8}],"categories":[{"id":"1","name":"a"}],
"annotations":[{"id":1,"image_id":1,"category_id":1,"bbox":[1,1,4,4],"area":9,"iscrowd":0,"keypoints":[1,1,2]},
{"image_id":1,"category_id":1,"segmentation":[[1,1,6.5,2,3,7]]},
{"image_id":1,"category_id":1,"segmentation":{"size":[8,8],"counts":"92e1"}},
{"image_id":1,"category_id":1,"segmentation":{"size":[8,8],"counts":[9,2,53]}}]}' >seeds/json
  printf '5%s' '{"imagePath":"a.jpg","imageWidth":8,"imageHeight":8,"shapes":[
{"label":"a","points":[[1,1],[6.5,2],[3,7]],"group_id":1},{"label":"a","shape_type":"circle","points":[[4,4],[4,6]]},
{"label":"a","shape_type":"mask","points":[[1,1],[2,2]],"group_id":1,"mask":"UDUKMiAyCjI1NQr/AP//"}]}' >seeds/labelme
}

seed_shards() {
  {
    printf '%s\n' '{"description":{"splits":{"train":{"samples":1}},"classes":["a"],"channels":3},"shards":[{"file":"a.tar","bytes":3584}]}'
    printf '%s\n\0' '["train","a",0,0,3584,"CHECKSUM",0]'
  } >index
  for shard in "$tests"/fixtures/shards_format_1/masks/*.tar; do
    cat index <(head -c 3584 "$shard") >"seeds/${shard##*/}"
  done
  mkdir parts
  printf '%s' '{"fields":[{"name":"a","array":"a.npy","dtype":"u1","shape":[2,2],"role":"mask","batching":"pad"},
{"name":"b","array":"b.npy.gz","dtype":"b1","shape":[4],"role":"plain","batching":"none"}],"texts":{"a":[200]}}' >parts/k.json
  printf '\x93NUMPY\x01\x00\x02\x00{}\x01\x00\x01\x00' | tee parts/k.a.npy | gzip -n >parts/k.b.npy.gz
  tar -C parts -b 1 -cf arrays.tar k.json k.a.npy k.b.npy.gz
  cat index arrays.tar >seeds/arrays
}

seed_jpeg() {
  { printf 'P6\n40 24\n255\n' && head -c 2880 "$tests/sanitized/fuzz.cpp"; } >a.ppm
  echo 'a.ppm 1,1,9,9,1' >list.txt
  "$build/bin/toolkit-data" preview list.txt --out . >/dev/null 2>&1
  mv overlays/a.jpg seeds
}

case $target in
  pickle) cp "$tests"/parity/pytorch_files/*.pt* seeds ;;
  npy) cp "$tests"/parity/pytorch_files/*.npy seeds ;;
  ckpt) cp "$tests"/parity/mindspore_files/*.ckpt seeds ;;
  manifest)
    strip -o seeds/plain_c "$build/tests/plugins/plain_c.so"
    cp "$build/plugins/models/ssd_resnet34/whole_manifest.yaml" "$tests/../plugins/readers/volume_io/manifest.yaml" seeds
    ;;
  safetensors)
    "$build/bin/toolkit-train" --plugin-path "$build/tests/plugins" --plugin tiny --out run >/dev/null 2>&1
    cp run/best.safetensors seeds
    printf '\x38\0\0\0\0\0\0\0%-56sabcd' '{"a":{"dtype":"U8","shape":[4],"data_offsets":[0,4]}}' >seeds/bare
    ;;
  jpeg | labels | shards) "seed_$target" ;;
  *)
    echo "error: the targets are ckpt, jpeg, labels, manifest, npy, pickle, safetensors and shards" >&2
    exit 2
    ;;
esac

LD_PRELOAD=$runtime TOOLKIT_FUZZ_TARGET=$target "$sanitized/bin/fuzz" -artifact_prefix="$work/" -timeout=20 \
  -max_total_time=600 -print_final_stats=1 "$@" "$work/corpus" seeds 2>&1 | tee log
grep -q 'An input was accepted' log
