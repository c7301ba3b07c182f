"""a video from file to file, against the bare network's frame rate"""

import statistics
from argparse import Namespace
from dataclasses import replace

from contest import BenchError, in_turn, run, started
from report import print_head, print_row
from works import WORKS, settings

RATE = 25
SHORT_SECONDS, LONG_SECONDS = 1, 13
PASSES_A_TURN = 60
# Untrained weights pass no usual threshold, and would leave nothing to draw or to write.
BUSY = settings("predict.score_threshold=0", "codec.max_detections=20")
DETECTOR = replace(WORKS["dfine"], flags=WORKS["dfine"].flags + BUSY, variant="-busy")


def write_video(folder, size, seconds):
    """H.264 with stereo sound: four seconds of a moving, grainy pattern, again and again."""
    piece, video = folder / f"{size}.mp4", folder / f"{size}-{seconds}.mp4"
    ffmpeg = ["ffmpeg", "-nostdin", "-v", "error"]
    if not piece.exists():
        pictures = f"testsrc2=size={size}:rate={RATE},noise=c0s=4:c0f=t"
        sources = ["-f", "lavfi", "-i", pictures, "-f", "lavfi", "-i", "anoisesrc=color=pink"]
        coding = ["-c:v", "libx264", "-preset", "veryfast", "-b:v", "4M", "-ac", 2]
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
    videos = [write_video(options.scratch, "1280x720", s) for s in (SHORT_SECONDS, LONG_SECONDS)]
    single = Namespace(**vars(options) | {"our_flags": [*options.our_flags[:-1], 1]})
    commands = {
        f"bare {number}": [*DETECTOR.command(own, 1), "--time", "predict"]
        for number, own in enumerate([options, *[single] * options.threads])
    }
    with started(commands) as contestants:
        for contestant in contestants:
            contestant.take(3)
        run(predict_command(options, DETECTOR, videos[0]))
        timers = {
            "`toolkit-predict`": lambda: video_rate(options, videos),
            "the bare network": lambda: bare_rate(contestants[:1]),
            "the bare network, once on each core": lambda: bare_rate(contestants[1:]),
        }
        rates = {name: [] for name in timers}
        for name in in_turn(timers, min(options.rounds, 3)):
            rates[name].append(timers[name]())
    print_head(f"720p video with `dfine`, {DETECTOR.size}", "Work", "Frames/s", "The video's share")
    medians = [statistics.median(own) for own in rates.values()]
    for name, rate in zip(rates, medians, strict=True):
        print_row(name, f"{rate:.1f}", f"{medians[0] / rate:.0%}")
