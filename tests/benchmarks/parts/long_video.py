"""resident memory over a video of 30 minutes, with and without tracking"""

import statistics
from dataclasses import replace

from contest import BenchError, watch_memory
from parts.video import DETECTOR, predict_command, require_annotated, write_video
from report import print_head, print_row
from works import settings

SECONDS = 30 * 60
LAYERS = {
    "stem_channels": "8,8",
    "middle_channels": "8,8,8,8",
    "stage_channels": "16,16,32,32",
    "stage_blocks": "1,1,1,1",
    "stage_layers": "1,1,1,1",
    "encoder_width": 32,
    "encoder_hidden": 32,
    "branch_width": 8,
    "branch_blocks": 1,
    "decoder_width": 32,
    "decoder_hidden": 32,
    "decoder_layers": 1,
    "queries": 10,
}
SHRUNK = settings("input_size=64", *(f"model.{key}={value}" for key, value in LAYERS.items()))
TINY = replace(DETECTOR, flags=DETECTOR.flags + SHRUNK, variant="-tiny")


def measure(options):
    video = write_video(options.scratch, "160x90", "100k", SECONDS)
    print_head(
        "Resident MiB over a video", "Flags", "Frames", "Second tenth", "Ninth tenth", "Most"
    )
    for flags in ([], ["--track"]):
        sizes = list(watch_memory([*predict_command(options, TINY, video), *flags]))
        with (video.with_suffix("") / "predictions.json").open() as results:
            if ("track_id" if flags else "bbox") not in results.read(1000):
                raise BenchError("the network found nothing, so there was nothing to keep")
        tenth = len(sizes) // 10
        early, late = (statistics.median(sizes[i * tenth :][:tenth]) for i in (1, 8))
        figures = (f"{size:.0f}" for size in (early, late, max(sizes)))
        print_row(" ".join(flags) or "none", require_annotated(video), *figures)
