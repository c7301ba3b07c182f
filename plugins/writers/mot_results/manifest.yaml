name: mot_results
version: 0.1.0
abi: "1.1"
summary: writes tracks as the MOT challenges take them

components:
  - kind: writer
    name: mot
    summary: tracks/NAME.txt for each video or folder of frames, with a line for each box
