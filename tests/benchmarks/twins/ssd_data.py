"""The training samples of the plugin ssd_resnet34's recipe, with two libraries for the pixels."""

import json
import math
import random
from collections import defaultdict
from itertools import product

import cv2
import numpy as np
import torch
from PIL import Image
from torchvision.transforms import v2

SIDE = 300
GRIDS = [(38, 4), (19, 6), (10, 6), (5, 6), (3, 4), (1, 4)]
LEVELS = [None, 0.1, 0.3, 0.5, 0.7, 0.9]
JITTER = 0.4
MEAN, STD = 255 * torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def make_anchors():
    """[4, N]: x0, y0, x1, y1."""
    sides = SIDE * np.append(np.linspace(0.2, 0.95, len(GRIDS)), 1)
    anchors = []
    for (cells, count), side, larger in zip(GRIDS, sides, sides[1:], strict=False):
        roots = [1, 2**0.5, 2**-0.5, 3**0.5, 3**-0.5][: count - 1]
        shapes = [(side * root, side / root) for root in roots] + [(math.sqrt(side * larger),) * 2]
        centers = (np.arange(cells) + 0.5) * SIDE / cells
        for y, x, (w, h) in product(centers, centers, shapes):
            anchors.append([x - w / 2, y - h / 2, x + w / 2, y + h / 2])
    return np.array(anchors, np.float32).T.copy()


def iou(boxes, others):
    """Of [4, M] and [4, N], as [M, N]."""
    a, b = boxes[:, :, None], others[:, None]
    width = (np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])).clip(0)
    shared = width * (np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])).clip(0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


def choose_window(width, height, boxes):
    """The window, and which boxes have their centres in it; or None."""
    level = random.choice(LEVELS)
    centers = (boxes[:2] + boxes[2:]) / 2
    for _ in range(50 if level and boxes.size else 0):
        w, h = width * random.uniform(0.3, 1), height * random.uniform(0.3, 1)
        if not 0.5 <= h / w <= 2:
            continue
        x, y = random.uniform(0, width - w), random.uniform(0, height - h)
        window = np.floor([[x], [y], [x + w], [y + h]]).astype(np.float32)
        kept = ((window[:2] < centers) & (centers < window[2:])).all(0)
        if kept.any():
            overlaps = iou(window, boxes)[0]
            if not (overlaps[overlaps > 0].min() < level and overlaps.max() > level + 0.2):
                return window, kept
    return None


def encode(boxes, labels, anchors):
    classes = np.zeros(anchors.shape[1], np.int64)
    offsets = np.zeros((anchors.shape[1], 4), np.float32)
    if len(labels):
        overlaps = iou(boxes, anchors)
        for box, row in enumerate(overlaps):  # Each is given its best anchor among those left.
            best = row.argmax()
            overlaps[:, best], overlaps[box, best] = -1, 2
        (matched,) = (overlaps.max(0) > 0.5).nonzero()
        owners = overlaps[:, matched].argmax(0)
        b, a = boxes[:, owners], anchors[:, matched]
        shift = (b[:2] + b[2:] - a[:2] - a[2:]) / (0.2 * (a[2:] - a[:2]))
        stretch = np.log(((b[2:] - b[:2]) / (a[2:] - a[:2])).clip(1e-6)) / 0.2
        classes[matched] = labels[owners]
        offsets[matched] = np.vstack([shift[::-1], stretch[::-1]]).T
    return classes, offsets


class TorchvisionPixels:
    """The v2 transforms on uint8 tensors. Pillow decodes faster than torchvision does."""

    jitter = v2.ColorJitter(JITTER, JITTER, JITTER)

    def read(self, path):
        with Image.open(path) as picture:
            return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))

    def augment(self, pixels, mirrored):
        image = torch.from_numpy(pixels).permute(2, 0, 1)
        # The colour changes are faster on planes than on interleaved pixels.
        image = v2.functional.resize(image, [SIDE, SIDE], antialias=False).contiguous()
        return self.jitter(image.flip(2) if mirrored else image)


class OpenCvPixels:
    """Each change is one call on uint8 pixels."""

    grey = np.float32([0.299, 0.587, 0.114])

    def __init__(self):
        cv2.setNumThreads(0)

    def read(self, path):
        return cv2.imread(path, cv2.IMREAD_COLOR_RGB)

    def augment(self, pixels, mirrored):
        pixels = cv2.resize(pixels, (SIDE, SIDE))
        pixels = cv2.flip(pixels, 1) if mirrored else pixels
        for change in random.sample(["brightness", "contrast", "saturation"], 3):
            factor = random.uniform(1 - JITTER, 1 + JITTER)
            if change == "saturation":
                pixels = cv2.transform(pixels, factor * np.eye(3) + (1 - factor) * self.grey)
            else:
                base = self.grey @ cv2.mean(pixels)[:3] if change == "contrast" else 0
                pixels = cv2.addWeighted(pixels, factor, pixels, 0, (1 - factor) * float(base))
        return torch.from_numpy(np.stack(cv2.split(pixels)))


PIXELS = {"torchvision": TorchvisionPixels, "OpenCV": OpenCvPixels}


class SsdSamples(torch.utils.data.Dataset):
    """Of a COCO folder's train2017."""

    def __init__(self, root, library):
        file = json.loads((root / "annotations/instances_train2017.json").read_text())
        labels = {category["id"]: i for i, category in enumerate(file["categories"], 1)}
        rows = defaultdict(list)
        for item in file["annotations"]:
            x, y, w, h = item["bbox"]
            if not item["iscrowd"]:
                rows[item["image_id"]].append([x, y, x + w, y + h, labels[item["category_id"]]])
        self.paths = [root / "train2017" / image["file_name"] for image in file["images"]]
        self.objects = [np.float32(rows[image["id"]]).reshape(-1, 5).T for image in file["images"]]
        self.anchors = make_anchors()
        self.pixels = PIXELS[library]()

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        pixels = self.pixels.read(self.paths[index])
        boxes, labels = self.objects[index][:4], self.objects[index][4]
        if chosen := choose_window(pixels.shape[1], pixels.shape[0], boxes):
            window, kept = chosen
            x0, y0, x1, y1 = map(int, window[:, 0])
            pixels, labels = pixels[y0:y1, x0:x1], labels[kept]
            low, high = window[[0, 1, 0, 1]], window[[2, 3, 2, 3]]
            boxes = boxes[:, kept].clip(low, high) - low
        boxes = boxes * (SIDE / np.float32([[pixels.shape[1]], [pixels.shape[0]]] * 2))
        mirrored = random.random() < 0.5
        if mirrored:
            boxes[[0, 2]] = SIDE - boxes[[2, 0]]
        image = self.pixels.augment(pixels, mirrored).float().sub_(MEAN).div_(STD)
        return image, *encode(boxes, labels, self.anchors)
