"""Opening annotations as large as COCO's train2017 against pycocotools, and ten times the data"""

import json
import os
import random
import statistics
import subprocess
import tempfile
import time

from contest import ENVIRONMENT, BenchError, in_turn, peer
from report import print_head, print_row

IMAGES, OBJECTS, CLASSES = 118_000, 860_000, 80
WIDTH, HEIGHT = 640, 480
USUAL_IMAGES = 1_000
LINKS_A_FILE = 1_000


def objects_of(images):
    """Each image's (class, x, y, width, height), as many for each as in COCO."""
    draw = random.Random(0).randrange
    objects = [[] for _ in range(images)]
    for _ in range(images * OBJECTS // IMAGES):
        box = draw(1, 300), draw(1, 200), draw(8, 300), draw(8, 200)
        objects[draw(images)].append((draw(CLASSES), *box))
    return objects


def link_images(folder, count):
    """All are black, and share their bytes on the disk."""
    folder.mkdir(parents=True)
    for image in range(count):
        path = folder / f"{image:012}.pgm"
        if image % LINKS_A_FILE == 0:
            path.write_bytes(f"P5\n{WIDTH} {HEIGHT}\n255\n".encode() + bytes(WIDTH * HEIGHT))
            original = path
        else:
            os.link(original, path)


def write_coco(root, objects):
    """With COCO's fields, and outlines that make the file about as long as its own, 470 MB."""
    link_images(root / "train2017", len(objects))
    uniform = random.Random(0).uniform
    outlines = [json.dumps([round(uniform(0, 480), 2) for _ in range(48)]) for _ in range(1000)]
    images = [
        {"license": 1, "file_name": f"{i:012}.pgm", "height": HEIGHT, "width": WIDTH, "id": i}
        | {"coco_url": f"train2017/{i:012}.jpg", "date_captured": "2013-11-14 11:18:45"}
        for i in range(len(objects))
    ]
    categories = [{"id": c + 1, "name": f"class {c}"} for c in range(CLASSES)]
    rows = [(image, *row) for image, own in enumerate(objects) for row in own]
    (root / "annotations").mkdir()
    path = root / "annotations/instances_train2017.json"
    with path.open("w") as file:
        file.write(f'{{"images": {json.dumps(images)}, "annotations": [')
        for i, (image, label, x, y, w, h) in enumerate(rows):
            file.write(
                f'{", " if i else ""}{{"segmentation": [{outlines[i % 1000]}], '
                f'"area": {w * h * 0.6180339887}, "iscrowd": 0, "image_id": {image}, '
                f'"bbox": [{x}.25, {y}.75, {w}.13, {h}.31], '
                f'"category_id": {label + 1}, "id": {i}}}'
            )
        file.write(f'], "categories": {json.dumps(categories)}}}')
    return path


def write_voc(root, objects):
    link_images(root / "JPEGImages", len(objects))
    (root / "Annotations").mkdir()
    for image, own in enumerate(objects):
        boxes = "".join(
            f"<object><name>class {label}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
            f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>\n"
            for label, x, y, w, h in own
        )
        name = f"<filename>{image:012}.pgm</filename>"
        (root / f"Annotations/{image:012}.xml").write_text(
            f"<annotation>{name}{boxes}</annotation>"
        )


def write_yolo(root, objects):
    link_images(root / "images", len(objects))
    (root / "labels").mkdir()
    (root / "data.yaml").write_text(f"train: images\nnc: {CLASSES}\n")
    for image, own in enumerate(objects):
        lines = (
            f"{label} {(x + w / 2) / WIDTH} {(y + h / 2) / HEIGHT} {w / WIDTH} {h / HEIGHT}\n"
            for label, x, y, w, h in own
        )
        (root / f"labels/{image:012}.txt").write_text("".join(lines))


def run_measured(command):
    """The seconds, the peak resident MiB and the JSON output of a whole process."""
    words = list(map(str, command))
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        with subprocess.Popen(words, env=ENVIRONMENT, stdout=out, stderr=messages) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - start
        out.seek(0)
        messages.seek(0)
        if process.returncode != 0:
            raise BenchError(f"{' '.join(words)} failed:\n{messages.read().strip()}")
        return seconds, usage.ru_maxrss / 1024, json.load(out)


def check(options, root, images, *flags):
    command = [options.build / "bin/toolkit-data", "check", root, "--json", *flags]
    seconds, mib, report = run_measured(command)
    expected = {"samples": images, "objects": images * OBJECTS // IMAGES}
    if report["splits"]["train"] != expected:
        raise BenchError(f"{root} has {expected}, but we read {report['splits']}")
    return seconds, mib


def measure_against_peer(options):
    root = options.scratch / "train2017"
    path = write_coco(root, objects_of(IMAGES))
    results = {"ours": [], "pycocotools": []}
    for name in in_turn(results, min(options.rounds, 3)):
        if name == "ours":
            results[name].append(check(options, root, IMAGES, "--quick"))
            continue
        _, mib, (seconds, *counts) = run_measured(peer("coco_load", path))
        if counts != [IMAGES, OBJECTS]:
            raise BenchError(f"pycocotools read {counts} images and objects")
        results[name].append((seconds, mib))
    medians = {
        name: [statistics.median(column) for column in zip(*rows, strict=True)]
        for name, rows in results.items()
    }
    title = f"Opening {IMAGES:,} images and {OBJECTS:,} objects, {path.stat().st_size / 1e6:.0f} MB"
    print_head(title, "Reader", "Seconds", "Ratio to ours", "Peak MiB", "Ratio to ours")
    our_seconds, our_mib = medians["ours"]
    for name, (seconds, mib) in medians.items():
        ratios = f"{seconds / our_seconds:.1f}x", f"{mib / our_mib:.1f}x"
        print_row(name, f"{seconds:.2f}", ratios[0], f"{mib:.0f}", ratios[1])
    path.unlink()


def measure_growth(options):
    counts = USUAL_IMAGES, 10 * USUAL_IMAGES
    print_head("Checking every sample", "Format", *(f"{n:,} images, s" for n in counts), "Ratio")
    for name, write in {"coco": write_coco, "voc": write_voc, "yolo": write_yolo}.items():
        times = {count: [] for count in counts}
        for count in counts:
            write(options.scratch / f"{name}{count}", objects_of(count))
        for count in in_turn(counts, min(options.rounds, 3)):
            times[count].append(check(options, options.scratch / f"{name}{count}", count)[0])
        usual, tenfold = (statistics.median(times[count]) for count in counts)
        print_row(name, f"{usual:.2f}", f"{tenfold:.2f}", f"{tenfold / usual:.1f}x")


def measure(options):
    measure_against_peer(options)
    measure_growth(options)
