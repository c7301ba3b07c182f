name: shards
version: 0.1.0
abi: "1.0"
summary: any dataset that toolkit-data has packed

components:
  - kind: dataset
    name: shards
    summary: shards.jsonl, beside tar files in WebDataset's layout
