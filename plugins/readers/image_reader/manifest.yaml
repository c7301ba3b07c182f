name: image_reader
version: 0.1.0
abi: "1.0"
summary: reads images through libjpeg, libtiff and OpenCV

components:
  - kind: reader
    name: image_reader
    summary: an image in its own depth and with all its bands, turned upright by its orientation
    suffixes: [.jpg, .jpeg, .jfif, .png, .bmp, .tif, .tiff, .webp, .ppm, .pgm]
