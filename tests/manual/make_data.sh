#!/usr/bin/env bash
# Writes, in the current folder, tiny versions of the datasets and inputs that the manual names.
# Sample N is a bright square, or cube, that starts at 4 + N on each axis.
set -euo pipefail
side=48 square=20

# Usage: values N AXES INSIDE OUTSIDE
values() {
  awk -v from=$((4 + $1)) -v axes="$2" -v inside="$3" -v outside="$4" -v side=$side -v square=$square '
    function within(i) { return i % side >= from && i % side < from + square }
    BEGIN {
      for (i = 0; i < side ^ axes; ++i)
        print within(i) && within(int(i / side)) && (axes == 2 || within(int(i / side ^ 2))) ? inside : outside
    }'
}

# Usage: picture FILE N INSIDE OUTSIDE
picture() {
  mkdir -p "${1%/*}"
  { echo "P2 $side $side 255" && values "$2" 2 "$3" "$4"; } >"$1"
}

# Usage: volume FILE N INSIDE OUTSIDE
volume() {
  mkdir -p "${1%/*}"
  cat >"$1" <<END
NRRD0004
type: short
dimension: 3
sizes: $side $side $side
spacings: 1 1 1
encoding: ascii

END
  values "$2" 3 "$3" "$4" >>"$1"
}

# Usage: coco SPLIT N...
coco() {
  local split=$1 n at images='' people=''
  for n in "${@:2}"; do
    at=$((4 + n))
    picture "my_coco/$split/$n.pgm" "$n" 200 40
    images+=",{\"id\": $n, \"file_name\": \"$n.pgm\", \"width\": $side, \"height\": $side}"
    people+=",{\"id\": $n, \"image_id\": $n, \"category_id\": 1, \"bbox\": [$at, $at, $square, $square],
      \"area\": $((square * square)), \"num_keypoints\": 17, \"keypoints\": [$(joints "$at")]}"
  done
  mkdir -p my_coco/annotations
  echo "{\"images\": [${images#,}], \"annotations\": [${people#,}],
    \"categories\": [{\"id\": 1, \"name\": \"person\"}]}" |
    tee "my_coco/annotations/instances_$split.json" >"my_coco/annotations/person_keypoints_$split.json"
}

# COCO's 17 joints, along the diagonal from (AT, AT). Usage: joints AT
joints() { seq $(($1 + 1)) $(($1 + 17)) | sed 's/.*/&,&,2/' | paste -sd,; }

coco train {1..8}
coco val 9 10
cp -r my_coco my_data
cp -r my_coco my_poses
rm my_poses/annotations/instances_*.json

for n in {1..20}; do
  split=$( ((n <= 18)) && echo train || echo test)
  picture "my_masks/$split/images/$n.pgm" "$n" 200 40
  picture "my_masks/$split/masks/$n.pgm" "$n" 255 0
done

for n in {1..4}; do
  picture "my_pictures/images/$n.pgm" "$n" $((n % 2 ? 200 : 120)) 40
  picture "my_pictures/masks/$n.pgm" "$n" $((n % 2 ? 1 : 2)) 0
  picture "my_outlines/images/$n.pgm" "$n" 200 40
  picture "my_outlines/instances/$n.pgm" "$n" 1 0
  split=$( ((n <= 3)) && echo Tr || echo Ts)
  volume "my_scans/images$split/case_$n.nrrd" "$n" 200 40
  volume "my_scans/labels$split/case_$n.nrrd" "$n" 1 0
done
echo '{"modality": {"0": "MRI"}, "labels": {"0": "background", "1": "cube"}}' >my_scans/dataset.json

picture photos/a.pgm 21 200 40
picture photos/b.pgm 22 200 40

# Two grey frames of Y4M, which needs no encoder. FFmpeg goes by the content, not the suffix.
{
  echo "YUV4MPEG2 W$side H$side F25:1 C420jpeg"
  for _ in 1 2; do printf "FRAME\n%$((side * side * 3 / 2))s" '' | tr ' ' '\200'; done
} >walk.mp4
