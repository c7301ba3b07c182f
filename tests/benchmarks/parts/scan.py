"""a CT of 512 x 512 x 300 from file to file, against nnUNetv2_predict"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK
from contest import ENVIRONMENT, BenchError, peer, run
from report import print_head, print_row

NETWORK_SPACING = 2.0
FEW, MANY = 5, 100


def write_scan(path):
    """A body with smooth organs and noise, in air."""
    z, y, x = (np.linspace(-1, 1, n, dtype=np.float32) for n in (300, 512, 512))
    z, y = z[:, None, None], y[:, None]
    organs = 40 + 150 * np.sin(7 * x + 2 * z) * np.sin(6 * y) * np.cos(5 * z)
    noise = np.random.default_rng(0).integers(-20, 20, organs.shape, np.int16)
    image = SimpleITK.GetImageFromArray(
        np.where(x**2 + 1.8 * y**2 < 0.8, organs, -1000).astype(np.int16) + noise
    )
    image.SetSpacing((0.8, 0.8, 1.5))
    SimpleITK.WriteImage(image, path)


def watch(command, variables):
    """The seconds of a command, and the peak resident MiB of the largest of its processes."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as said:
        words = list(map(str, command))
        process = subprocess.Popen(words, env=ENVIRONMENT | variables, stdout=said, stderr=said)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        said.seek(0)
        if process.returncode != 0:
            raise BenchError(f"{' '.join(words)} failed:\n{said.read()}")
        return time.perf_counter() - start, usage.ru_maxrss // 1024


def labels_in(folder):
    return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(folder / "scan.nii.gz"))


def measure(options):
    root = options.scratch / "scan"
    (root / "in").mkdir(parents=True)
    write_scan(root / "in/scan_0000.nii.gz")
    print_head(
        "One CT, from file to file", "Classes", "Program", "Seconds", "Peak MiB", "Our speed"
    )
    for classes in (FEW, MANY):
        results = root / str(classes)
        folder = results / "Dataset001_Scan/nnUNetTrainer__nnUNetPlans__3d_fullres"
        run(peer("nnunet_folder", folder, classes, NETWORK_SPACING))
        ours = [options.build / "bin/toolkit-predict", "--checkpoint", folder, root / "in"]
        seconds, peak = watch([*ours, "--out", results / "ours", *options.our_flags], {})
        print_row(classes, "toolkit", f"{seconds:.0f}", peak, "")
        if classes == MANY:
            continue  # nnU-Net would hold 32 GB of logits.
        theirs = [Path(sys.executable).with_name("nnUNetv2_predict"), "-i", root / "in"]
        theirs += ["-o", results / "theirs", "-d", 1, "-c", "3d_fullres", "-f", 0]
        theirs += ["-device", "cpu", "--disable_tta"]
        variables = {
            "nnUNet_results": os.fspath(results),
            "nnUNet_def_n_proc": str(options.threads),
        }
        their_seconds, peak = watch(theirs, variables)
        same = (labels_in(results / "ours") == labels_in(results / "theirs")).mean()
        if same < 0.995:
            raise BenchError(f"only {same:.2%} of the voxels agree, so the work is not the same")
        speed = f"{their_seconds / seconds:.2f}x, with {same:.2%} of voxels equal"
        print_row(classes, "nnU-Net", f"{their_seconds:.0f}", peak, speed)
