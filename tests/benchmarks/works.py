"""The networks and sizes that are timed."""

import json
from dataclasses import dataclass

import numpy as np
from contest import run
from PIL import Image

PAIRS = ["eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
JOINTS = ["nose", *(f"{side}_{pair}" for pair in PAIRS for side in ("left", "right"))]


@dataclass(frozen=True)
class Work:
    plugin: str
    size: str
    batch: int
    flags: tuple = ()
    needs_people: bool = False  # The synthetic figures have only four joints.
    same_loss: bool = True  # If not, only the part "predict" shows that the twin is the same.
    attends: bool = False  # Has transformer layers.
    only_predicts: bool = False  # Its twin does not train as it does.
    variant: str = ""  # Tells a second work of one plugin from the first.

    @property
    def name(self):
        return self.plugin + self.variant

    def command(self, options, batch):
        """step_benchmark's."""
        words = [options.build / "tests/step_benchmark", "--plugin", self.plugin, *self.flags]
        if self.needs_people:
            words += ["--data", write_people(options.scratch / "people", self.batch)]
        return [*words, "--batch-size", batch, *options.our_flags]

    def save(self, options, batch):
        """A folder with first weights and a batch, which every contestant starts from."""
        folder = options.scratch / f"{self.name}-{batch}"
        if not folder.exists():
            run([*self.command(options, batch), "--steps", 0, "--save", folder])
        return folder


def settings(*changes):
    return tuple(word for change in changes for word in ("--set", change))


# Neither side of a training step averages its weights, accumulates, or varies the rate by layer.
PLAIN_STEP = settings("ema.enabled=false", "train.accumulate=1", "optimizer.layer_decay=1")
WORKS = {
    work.name: work
    for work in [
        Work("ssd_resnet34", "300x300, 81 classes", 4),
        Work("unet_pipe", "64^3, `n_feat` 32", 2, ("--set", "dataset.size=64")),
        Work("pranet", "352x352", 4),
        Work("fastpose", "256x192", 8, needs_people=True),
        Work("nnunet", "five stages, 64^3", 2, settings("dataset.size=64"), only_predicts=True),
        Work("detr", "640x640, 80 classes", 2, attends=True, only_predicts=True),
        Work(
            "dfine",
            "nano, 640x640, 80 classes",
            4,
            settings("ema.enabled=false"),
            same_loss=False,
            attends=True,
        ),
        Work(
            "vitpose",
            "small, 256x192",
            8,
            PLAIN_STEP
            + settings("model.trunk=vitpose", "model.drop_path=0", "schedule.warmup_epochs=0"),
            needs_people=True,
            attends=True,
        ),
        Work("rfdetr", "nano, 384x384, 80 classes", 2, PLAIN_STEP, same_loss=False, attends=True),
        Work(
            "rfdetr",
            "seg-nano, 312x312, 80 classes",
            2,
            PLAIN_STEP + settings("model.size=seg-nano", "input_size=312", "codec.use=query_masks"),
            same_loss=False,
            attends=True,
            variant="-seg",
        ),
    ]
}


def works_in(table, options):
    """The chosen works that a part has settings for."""
    return [work for work in options.works if work.name in table]


def write_picture(path, seed=0):
    """640x480, of smooth colours."""
    corners = np.random.default_rng(seed).integers(0, 256, (24, 32, 3), np.uint8)
    Image.fromarray(corners).resize((640, 480)).save(path, quality=90)
    return path


def write_people(folder, count):
    """A COCO keypoints dataset of one random person in each picture."""
    for part in ("annotations", "train2017"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    images, people = [], []
    for i in range(1, count + 1):
        name = write_picture(folder / f"train2017/{i}.jpg", i).name
        images.append({"id": i, "file_name": name, "width": 640, "height": 480})
        joints = random.integers([200, 50, 2], [450, 400, 3], (len(JOINTS), 3))
        person = {"id": i, "image_id": i, "category_id": 1, "bbox": [200, 50, 250, 350]}
        people.append(person | {"area": 250 * 350, "keypoints": joints.flatten().tolist()})
    category = {"id": 1, "name": "person", "keypoints": JOINTS}
    contents = {"images": images, "annotations": people, "categories": [category]}
    (folder / "annotations/person_keypoints_train2017.json").write_text(json.dumps(contents))
    return folder
