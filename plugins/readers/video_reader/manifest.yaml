name: video_reader
version: 0.1.0
abi: "1.0"
summary: reads videos through FFmpeg

components:
  - kind: reader
    name: video_reader
    summary: each frame as 8-bit RGB, upright and with its time
    frames: true
    suffixes: [.mp4, .m4v, .mov, .avi, .mkv, .webm, .mpg, .mpeg, .wmv, .y4m]
  - kind: reader
    name: stream
    summary: the same from a camera, or an RTSP or HTTP address
    frames: true
