"""that pass in bfloat16 and int8, against OpenVINO's; and a training step in bfloat16"""

from pathlib import Path

from contest import peer, race, run, started
from parts.predict import PASSES_A_TURN, contestants_in_float32, milliseconds
from report import print_head, print_row
from works import settings

# Any of these flags in /proc/cpuinfo says that the processor has the instructions.
INSTRUCTIONS = {"bf16": ("avx512_bf16", "amx_bf16"), "int8": ("avx512_vnni", "avx_vnni")}
# Of each output's standard deviation, from our float32's. Random weights magnify rounding.
TOLERANCES = [0.25] * 3
LOSS_TOLERANCES = [0.05]
MIXED = settings("precision.amp=true")


def contestants_in(precision, work, options):
    ours = contestants_in_float32(work, options)["ours"]
    folder = work.save(options, 1)
    if precision == "int8" and not (folder / "twin-int8.xml").exists():
        run(peer("openvino_quantize", folder, *(["transformer"] if work.attends else [])))
    return {
        "float32": ours,
        "ours": [*ours, "--set", f"eval.precision={precision}"],
        "OpenVINO": peer("openvino_predict", folder, options.threads, precision),
    }


def measure_training(options):
    print_head("Training in bf16, in samples/s", "Work", "Float32", "bf16", "Ratio")
    for work in options.works:
        float32 = work.command(options, work.batch)
        with started({"float32": float32, "bf16": [*float32, *MIXED]}) as contestants:
            race(contestants, options.rounds, 1, LOSS_TOLERANCES)
            print_row(
                f"`{work.plugin}`, {work.size}, batch {work.batch}",
                *(f"{work.batch / each.median():.2f}" for each in contestants),
                f"{contestants[0].median() / contestants[1].median():.2f}x",
            )


def measure(options):
    flags = Path("/proc/cpuinfo").read_text().split()
    for precision, instructions in INSTRUCTIONS.items():
        if not any(flag in flags for flag in instructions):
            print(f"\nThis processor has no instructions for {precision}.")
            continue
        print_head(
            f"Prediction at batch 1 in {precision}, in ms",
            *["Work", "Ours in float32", "Ours", "OpenVINO"],
            *["Ratio to float32", "Ratio to OpenVINO"],
        )
        for work in options.works:
            with started(contestants_in(precision, work, options)) as contestants:
                race(contestants, options.rounds, PASSES_A_TURN, TOLERANCES)
                float32, ours, theirs = contestants
                print_row(
                    f"`{work.plugin}`, {work.size}",
                    *milliseconds(contestants),
                    *(f"{each.median() / ours.median():.2f}x" for each in (float32, theirs)),
                )
        if precision == "bf16":
            measure_training(options)
