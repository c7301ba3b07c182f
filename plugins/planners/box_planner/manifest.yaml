name: box_planner
version: 0.1.0
abi: "1.1"
summary: plans a detector's training from its boxes or outlines, and the machine

components:
  - kind: planner
    name: box_planner
    summary: the model, its weights, the input size, anchors, augmentation, batch, rate and length
    plans: [dfine, detr, rfdetr, ssd_mobilenet_v1_fpn, ssd_mobilenet_v2, ssd_resnet34, ssd_resnet50_fpn, ssd_vgg16]
