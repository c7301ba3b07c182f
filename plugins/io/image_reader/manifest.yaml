name: image_reader
version: 0.1.0
abi: "1.0"
summary: reads images through OpenCV

components:
  - kind: reader
    name: image_reader
    summary: any image as 8-bit RGB, turned upright by its EXIF orientation
    suffixes: [.jpg, .jpeg, .jfif, .png, .bmp, .tif, .tiff, .webp, .ppm, .pgm]
