"""a video from file to file, against the bare network's frame rate"""

import statistics
from argparse import Namespace
from dataclasses import replace
from functools import partial

from contest import BenchError, in_turn, run, started
from report import print_head, print_row
from works import WORKS, settings

RATE = 25
SHORT_SECONDS, LONG_SECONDS = 1, 9
SIZES = {"854x480": "2M", "1280x720": "4M"}  # With a camera's bits a second.
PASSES_A_TURN = 50
# Untrained weights pass no usual threshold, and would leave nothing to draw or to write.
BUSY = settings("predict.score_threshold=0.001", "codec.max_detections=20")
DETECTOR = replace(WORKS["dfine"], flags=WORKS["dfine"].flags + BUSY, variant="-busy")


def write_video(folder, size, bit_rate, seconds):
    """H.264 with stereo sound: four seconds of a moving, grainy pattern, again and again."""
    piece, video = folder / f"{size}.mp4", folder / f"{size}-{seconds}.mp4"
    ffmpeg = ["ffmpeg", "-nostdin", "-v", "error"]
    if not piece.exists():
        pictures = f"testsrc2=size={size}:rate={RATE},noise=c0s=4:c0f=t"
        sources = ["-f", "lavfi", "-i", pictures, "-f", "lavfi", "-i", "anoisesrc=color=pink"]
        coding = ["-c:v", "libx264", "-preset", "veryfast", "-b:v", bit_rate, "-ac", 2]
        run([*ffmpeg, *sources, "-t", 4, *coding, piece])
    run([*ffmpeg, "-stream_loop", -1, "-i", piece, "-t", seconds, "-c", "copy", video])
    return video


def count_frames(video):
    query = ["-select_streams", "v", "-show_entries", "stream=nb_frames", "-of", "csv=p=0"]
    return int(run(["ffprobe", "-v", "error", *query, video])[1].strip(",\n"))


def predict_command(options, work, video):
    weights = work.save(options, work.batch) / "weights.safetensors"
    words = [options.build / "bin/toolkit-predict", "--checkpoint", weights, video]
    return [*words, "--out", video.with_suffix(""), *options.our_flags]


def require_annotated(video):
    frames = count_frames(video)
    if count_frames(video.with_suffix("") / "overlays" / video.name) != frames:
        raise BenchError(f"the annotated copy of {video.name} lacks some of its {frames} frames")
    return frames


def bare_rate(contestants):
    """Passes a second, of all these processes at once."""
    for contestant in contestants:
        print(PASSES_A_TURN, file=contestant.process.stdin, flush=True)
    return sum(
        PASSES_A_TURN / sum(contestant.read()["seconds"] for _ in range(PASSES_A_TURN))
        for contestant in contestants
    )


def video_rate(options, videos):
    """Start-up cancels out, as it would over half an hour."""
    short, long = (run(predict_command(options, DETECTOR, video))[0] for video in videos)
    fewer, more = map(require_annotated, videos)
    return (more - fewer) / (long - short)


def measure(options):
    videos = {
        size: [write_video(options.scratch, size, bits, s) for s in (SHORT_SECONDS, LONG_SECONDS)]
        for size, bits in SIZES.items()
    }
    single = Namespace(**vars(options) | {"our_flags": [*options.our_flags[:-1], 1]})
    commands = {
        f"bare {number}": [*DETECTOR.command(own, 1), "--time", "predict"]
        for number, own in enumerate([options, *[single] * options.threads])
    }
    with started(commands) as contestants:
        for contestant in contestants:
            contestant.take(3)
        timers = {
            "the bare network": partial(bare_rate, contestants[:1]),
            "the bare network, once on each core": partial(bare_rate, contestants[1:]),
        } | {f"a video of {size}": partial(video_rate, options, videos[size]) for size in SIZES}
        rates = {name: [] for name in timers}
        for name in in_turn(timers, min(options.rounds, 3)):
            rates[name].append(timers[name]())
    print_head(f"`dfine`, {DETECTOR.size}", "Work", "Frames/s", "Range", "Share of the bare")
    bare = statistics.median(rates["the bare network"])
    for name, own in rates.items():
        rate = statistics.median(own)
        print_row(name, f"{rate:.1f}", f"{min(own):.1f} to {max(own):.1f}", f"{rate / bare:.0%}")
