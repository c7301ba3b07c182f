name: pose_results
version: 0.1.0
abi: "1.0"
summary: writes poses as JSON

components:
  - kind: writer
    name: pose_results
    summary: alphapose-results.json; or for a dataset's images, predictions.json as COCO results
