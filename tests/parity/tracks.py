"""Writes tracks.json: a generated crowd with its detections, the tracks that supervision's
ByteTrack makes of them, and TrackEval's scores. Of MOT's real sequences it keeps only scores.

Needs trackeval 1.3 and supervision 0.25. Usage: python tracks.py FOLDER_OF_SEQUENCES
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import supervision
import trackeval

FRAMES, PEOPLE = 40, 7


def to_text(rows):
    return "".join(",".join(f"{value:g}" for value in row) + "\n" for row in rows)


def crowd():
    """MOT17's truth, in which the last two are a likeness and a car; and detections of all."""
    random = np.random.default_rng(0)
    truth, detections = [], []
    for person in range(PEOPLE):
        start, speed = random.uniform(200, 400, 2), random.uniform(-3, 3, 2)
        size = random.uniform(60, 120) * np.array([0.4, 1])
        kind = {PEOPLE - 2: 7, PEOPLE - 1: 3}.get(person, 1)
        for frame in range(random.integers(1, 8), FRAMES + 1):
            box = np.concatenate([start + frame * speed, size]).round(1)
            truth.append([frame, person + 1, *box, int(kind == 1), kind, 1])
            if random.random() < 0.9 and not (person == 0 and 15 < frame < 25):
                score = round(random.uniform(0.2, 1) ** 0.5, 3)
                detections.append([frame, -1, *(box + random.normal(0, 3, 4)).round(1), score])
    return sorted(truth), np.array(sorted(detections))


def byte_track(detections):
    tracker = supervision.ByteTrack(track_activation_threshold=0.5)
    rows = []
    for frame in range(1, int(detections[:, 0].max()) + 1):
        own = detections[detections[:, 0] == frame]
        corners = np.hstack([own[:, 2:4], own[:, 2:4] + own[:, 4:6], own[:, 6:7]])
        tracks = tracker.update_with_tensors(corners)
        rows += [[frame, t.external_track_id, *t.tlwh.round(2), 1, -1, -1, -1] for t in tracks]
    return to_text(rows)


def figures(benchmark, sequences):
    """`sequences` maps names to the texts of the truth and of the tracks."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "found/data").mkdir(parents=True)
        for sequence, (truth, tracks) in sequences.items():
            (folder / sequence / "gt").mkdir(parents=True)
            (folder / sequence / "gt/gt.txt").write_text(truth)
            (folder / f"found/data/{sequence}.txt").write_text(tracks)
        dataset = trackeval.datasets.MotChallenge2DBox(
            {"GT_FOLDER": name, "TRACKERS_FOLDER": name, "TRACKERS_TO_EVAL": ["found"]}
            | {"BENCHMARK": benchmark, "SKIP_SPLIT_FOL": True, "PRINT_CONFIG": False}
            | {"SEQ_INFO": dict.fromkeys(sequences, 200)}
        )
        data = {
            s: dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("found", s), "pedestrian")
            for s in sequences
        }
    results = {}
    quiet = {"PRINT_CONFIG": False}
    for kind in (trackeval.metrics.CLEAR, trackeval.metrics.Identity, trackeval.metrics.HOTA):
        metric = kind(dict(quiet))
        results |= metric.combine_sequences({s: metric.eval_sequence(d) for s, d in data.items()})
    results |= {"FP": results["CLR_FP"], "FN": results["CLR_FN"]}
    names = ["MOTA", "IDF1", "HOTA", "DetA", "AssA", "MOTP", "IDSW", "FP", "FN"]
    return {name: float(np.mean(results[name])) for name in names}


def real_figures(root):
    """The detections' scores are divided by 50, up to 1. They are also scored as tracks, whose id
    is a detection's place within its frame."""
    tracked, ranked = {}, {}
    for folder in sorted(root.iterdir()):
        truth = (folder / "gt/gt.txt").read_text()
        detections = np.loadtxt(folder / "det/det.txt", delimiter=",")[:, :7]
        detections[:, 6] = np.minimum(detections[:, 6] / 50, 1)
        tracked[folder.name] = truth, byte_track(detections)
        rows = [
            [row[0], (detections[: i + 1, 0] == row[0]).sum(), *row[2:], -1, -1, -1]
            for i, row in enumerate(detections)
        ]
        ranked[folder.name] = truth, to_text(rows)
    return {"tracked": figures("MOT15", tracked), "ranked": figures("MOT15", ranked)}


def main():
    truth, detections = crowd()
    golden = {"truth": to_text(truth), "detections": to_text(detections)}
    golden["tracks"] = byte_track(detections)
    golden["figures"] = figures("MOT17", {"crowd": (golden["truth"], golden["tracks"])})
    golden["real"] = real_figures(Path(sys.argv[1]))
    Path(__file__).with_suffix(".json").write_text(json.dumps(golden) + "\n")


if __name__ == "__main__":
    main()
