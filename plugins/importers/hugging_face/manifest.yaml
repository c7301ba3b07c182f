name: hugging_face
version: 0.1.0
abi: "1.1"
summary: opens the folders of Hugging Face's transformers, for DETR, D-FINE, RF-DETR and ViTPose

components:
  - kind: importer
    name: hugging_face
    summary: a model's folder, or hf:ID, as a checkpoint
    folder:
      documents: [config.json, preprocessor_config.json]
      weights: [model.safetensors, pytorch_model.bin]
