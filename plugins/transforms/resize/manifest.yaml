name: resize
version: 0.1.0
abi: "1.0"
summary: stretches a sample to the network's input size

components:
  - kind: transform
    name: resize
    summary: to input_size, bilinear without antialiasing, aspect ratio not kept
