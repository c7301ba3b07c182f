# Its ImageNet weights were trained on pixels between -1 and 1.
toolkit_add_ssd_model(ssd_mobilenet_v1_fpn "mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5]")
