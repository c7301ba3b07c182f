"""Compares the toolkit with nnU-Net itself: its plans, and its predictions from its own folders.

Usage: compare_nnunet.py BIN_FOLDER WORK_FOLDER [plans] [folders] [fixtures] [KIND...]
Needs nnunetv2 2.8.1. Results folders are made once, by a few steps of nnU-Net's own training.
"""

# nnU-Net reads its folders from the environment when it is imported.
# ruff: noqa: E402
import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

BIN, WORK = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
for name in ("raw", "preprocessed", "results"):
    os.environ[f"nnUNet_{name}"] = str(WORK / name)

import numpy as np
import SimpleITK as sitk
import torch
from nnunetv2.experiment_planning.dataset_fingerprint.fingerprint_extractor import (
    DatasetFingerprintExtractor,
)
from nnunetv2.experiment_planning.experiment_planners import (
    default_experiment_planner,
)
from nnunetv2.experiment_planning.experiment_planners.residual_unets import (
    residual_encoder_unet_planners as residual,
)
from nnunetv2.inference.export_prediction import export_prediction_from_logits
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.preprocessing.preprocessors.default_preprocessor import (
    DefaultPreprocessor,
)
from nnunetv2.run.run_training import get_trainer_from_args
from nnunetv2.utilities.label_handling.label_handling import (
    convert_labelmap_to_one_hot,
)
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager
from PIL import Image
from scipy import ndimage

PLANNERS = {
    "nnunet": default_experiment_planner.ExperimentPlanner,
    "nnunet-resenc-m": residual.nnUNetPlannerResEncM,
    "nnunet-resenc-l": residual.nnUNetPlannerResEncL,
    "nnunet-resenc-xl": residual.nnUNetPlannerResEncXL,
}
LABELS = {"background": 0, "shell": 1, "core": 2, "spot": 3}
REGIONS = {"background": 0, "whole": [1, 2, 3], "inner": [2, 3], "spot": 3, "ignore": 4}
THICK_X = {"shape": (44, 48, 12), "spacing": (1.0, 0.9, 4.0), "channels": ["CT"]}
MASKED = {
    "shape": (40, 44, 40),
    "spacing": (1.2, 1.0, 1.1),
    "channels": ["T1", "T2"],
    "margin": True,
}
TURNED = {**MASKED, "channels": ["rescale_to_0_1"], "reader": "SimpleITKIOWithReorient"}
KINDS = {
    "plain": {"data": THICK_X, "folds": [0, 1]},
    "old_plans": {"data": THICK_X, "old": True},
    "slices": {"data": THICK_X, "configuration": "2d"},
    "batch_norm": {"data": THICK_X, "trainer": "nnUNetTrainerBN"},
    "resenc_m": {"data": MASKED, "planner": "nnunet-resenc-m"},
    "resenc_l": {"data": THICK_X, "planner": "nnunet-resenc-l"},
    "resenc_xl": {"data": MASKED, "planner": "nnunet-resenc-xl", "configuration": "2d"},
    "regions": {"data": {**MASKED, "labels": REGIONS}},
    "reoriented": {"data": TURNED, "trainer": "nnUNetTrainerNoMirroring"},
    "cascade": {"data": MASKED, "configuration": "3d_cascade_fullres"},
    "rgb": {"data": {"shape": (70, 90), "channels": ["R", "G", "B"]}, "configuration": "2d"},
    "grey": {"data": {"shape": (70, 90), "channels": ["grey"]}, "configuration": "2d"},
}


def toolkit(command, *arguments):
    done = subprocess.run(
        [BIN / f"toolkit-{command}", *map(str, arguments)],
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return done.stdout


def save_json(path, tree):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(tree))


def save_volume(path, array, spacing, turned=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = sitk.GetImageFromArray(array)
    image.SetSpacing([float(length) for length in spacing[::-1]])
    if turned:
        image.SetDirection([0, 0, 1, -1, 0, 0, 0, 1, 0])
    sitk.WriteImage(image, path)


def make_case(data, random):
    """Nested blobs in smooth noise."""
    shape = [int(side * random.uniform(0.9, 1.2)) for side in data["shape"]]
    grid = np.meshgrid(*[np.linspace(-1, 1, side) for side in shape], indexing="ij")
    radius = np.sqrt(sum((axis - random.uniform(-0.15, 0.15)) ** 2 for axis in grid))
    labels = sum((radius < bound).astype(np.uint8) for bound in (0.75, 0.55, 0.35))
    channels = [
        20 + 60.0 * labels + 12 * ndimage.gaussian_filter(random.normal(size=shape), 0.6)
        for _ in data["channels"]
    ]
    image = np.clip(channels, 1, 255)
    if data.get("margin"):
        image *= (np.sqrt(sum(axis**2 for axis in grid)) < 0.8) & (radius > 0.1)
    return image.astype(np.float32), labels


def make_dataset(number, data):
    root = WORK / "raw" / f"Dataset{number:03}_Blobs"
    is_flat = len(data["shape"]) == 2
    ending = ".png" if is_flat else ".nii.gz"
    random = np.random.default_rng(number)
    for index in range(8):
        image, labels = make_case(data, random)
        part = "Tr" if index < 6 else "Ts"
        images, masks = root / f"images{part}", root / f"labels{part}"
        if "ignore" in data.get("labels", {}):
            labels[:3] = 4
        if is_flat:
            for folder in (images, masks):
                folder.mkdir(parents=True, exist_ok=True)
            pixels = np.moveaxis(image, 0, -1).astype(np.uint8).squeeze()
            Image.fromarray(pixels).save(images / f"case{index}_0000.png")
            Image.fromarray(labels).save(masks / f"case{index}.png")
            continue
        spacing = np.array(data["spacing"]) * random.uniform(0.8, 1.25, 3)
        for channel, values in enumerate(image):
            save_volume(
                images / f"case{index}_{channel:04}{ending}", values, spacing, "reader" in data
            )
        save_volume(masks / f"case{index}{ending}", labels, spacing, "reader" in data)
    tree = {
        "channel_names": dict(enumerate(data["channels"])),
        "labels": data.get("labels", LABELS),
        "numTraining": 6,
        "file_ending": ending,
    }
    if "labels" in data:
        tree["regions_class_order"] = [1, 2, 3]
    if "reader" in data:
        tree["overwrite_image_reader_writer"] = data["reader"]
    save_json(root / "dataset.json", tree)
    return root


def case_files(root, part, case):
    return [str(path) for path in sorted((root / f"images{part}").glob(f"{case}_*"))]


def fingerprint_in_process(number, root):
    """What the extractor's pool of processes would find."""
    extractor = DatasetFingerprintExtractor(number)
    reader = PLANNERS["nnunet"].determine_reader_writer(extractor)
    cases = [
        extractor.analyze_case(entry["images"], entry["label"], reader, 2000)
        for entry in extractor.dataset.values()
    ]
    properties = {}
    for channel in range(len(cases[0][2])):
        pool = np.concatenate([case[2][channel] for case in cases])
        low, high = np.percentile(pool, [0.5, 99.5]).tolist()
        properties[channel] = {
            "mean": float(pool.mean()),
            "std": float(pool.std()),
            "percentile_00_5": low,
            "percentile_99_5": high,
        }
    save_json(
        WORK / "preprocessed" / root.name / "dataset_fingerprint.json",
        {
            "spacings": [[float(length) for length in case[1]] for case in cases],
            "shapes_after_crop": [list(case[0]) for case in cases],
            "foreground_intensity_properties_per_channel": properties,
            "median_relative_size_after_cropping": float(np.median([case[4] for case in cases])),
        },
    )


def plan_upstream(like, number):
    os.environ.update(nnUNet_n_proc_DA="1")
    # It builds each network that it tries, and needs none of their weights.
    with torch.device("meta"):
        plans = PLANNERS[like](number).plan_experiment()
    os.environ.update(nnUNet_n_proc_DA="0")
    return plans


def shrink(configuration):
    """A narrow network on a patch that needs several windows."""
    kwargs = configuration["architecture"]["arch_kwargs"]
    stages = kwargs["n_stages"] = 3
    for key, value in kwargs.items():
        if isinstance(value, (list, tuple)):
            kwargs[key] = value[: stages - 1 if key.endswith("decoder") else stages]
    kwargs["features_per_stage"] = [8, 16, 16]
    divisors = np.prod(kwargs["strides"], axis=0)
    configuration["patch_size"] = [
        int(np.ceil(0.6 * side / divisor) * divisor)
        for side, divisor in zip(configuration["patch_size"], divisors, strict=True)
    ]
    configuration["batch_size"] = 2


def as_before_2_3(configuration):
    architecture = configuration.pop("architecture")
    kwargs = architecture["arch_kwargs"]
    configuration.update(
        UNet_class_name=architecture["network_class_name"].split(".")[-1],
        UNet_base_num_features=8,
        unet_max_num_features=16,
        conv_kernel_sizes=kwargs["kernel_sizes"],
        pool_op_kernel_sizes=kwargs["strides"],
        num_pool_per_axis=[2, 2, 2],
        n_conv_per_stage_encoder=kwargs["n_conv_per_stage"],
        n_conv_per_stage_decoder=kwargs["n_conv_per_stage_decoder"],
    )


def preprocess(root, plans, configuration):
    manager = PlansManager(plans)
    own = manager.get_configuration(configuration)
    folder = WORK / "preprocessed" / root.name / own.data_identifier
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    dataset = json.loads((root / "dataset.json").read_text())
    for labels in sorted((root / "labelsTr").iterdir()):
        case = labels.name.split(".")[0]
        images = case_files(root, "Tr", case)
        DefaultPreprocessor().run_case_save(
            str(folder / case), images, str(labels), manager, own, dataset
        )


def train(number, plans, kind, configuration):
    for fold in kind.get("folds", ["all"]):
        trainer_name = kind.get("trainer", "nnUNetTrainer")
        trainer = get_trainer_from_args(
            str(number),
            configuration,
            fold,
            trainer_name,
            plans["plans_name"],
            device=torch.device("cpu"),
        )
        trainer.num_epochs, trainer.num_iterations_per_epoch = 1, 40
        trainer.num_val_iterations_per_epoch = 1
        trainer.initial_lr = 0.02
        trainer.run_training()
    if trainer.configuration_manager.next_stage_names:
        trainer.perform_actual_validation()
    return Path(trainer.output_folder_base)


def make_results(number, root, kind):
    shutil.rmtree(WORK / "preprocessed" / root.name, ignore_errors=True)
    fingerprint_in_process(number, root)
    plans = plan_upstream(kind.get("planner", "nnunet"), number)
    configurations = plans["configurations"]
    for configuration in configurations.values():
        shrink(configuration)
        if kind.get("old"):
            as_before_2_3(configuration)
    wanted = kind.get("configuration", "3d_fullres")
    if wanted == "3d_cascade_fullres":
        coarse = [1.5 * length for length in configurations["3d_fullres"]["spacing"]]
        configurations["3d_lowres"] = {
            **configurations["3d_fullres"],
            "spacing": coarse,
            "data_identifier": "coarse",
            "next_stage": wanted,
        }
        configurations[wanted] = {"inherits_from": "3d_fullres", "previous_stage": "3d_lowres"}
    folder = WORK / "preprocessed" / root.name
    plans = json.loads(json.dumps(plans, default=lambda value: value.tolist()))
    save_json(folder / f"{plans['plans_name']}.json", plans)
    shutil.copytree(root / "labelsTr", folder / "gt_segmentations", dirs_exist_ok=True)
    preprocess(root, plans, wanted)
    if wanted == "3d_cascade_fullres":
        preprocess(root, plans, "3d_lowres")
        train(number, plans, kind, "3d_lowres")
    return train(number, plans, kind, wanted)


def predict_upstream(results, root, out, mirrors):
    predictor = nnUNetPredictor(
        use_mirroring=mirrors,
        perform_everything_on_device=False,
        device=torch.device("cpu"),
        allow_tqdm=False,
    )
    folds = [path.name[5:] for path in results.glob("fold_*")]
    predictor.initialize_from_trained_model_folder(str(results), folds)
    plans, configuration, dataset = (
        predictor.plans_manager,
        predictor.configuration_manager,
        predictor.dataset_json,
    )
    first = out.with_name(out.name + "_first")
    if configuration.previous_stage_name:
        predict_upstream(
            Path(str(results).replace("cascade_fullres", "lowres")), root, first, mirrors
        )
    out.mkdir(parents=True, exist_ok=True)
    for case in sorted({path.name[:5] for path in (root / "imagesTs").iterdir()}):
        earlier = str(first / f"{case}.nii.gz") if configuration.previous_stage_name else None
        data, mask, properties = DefaultPreprocessor().run_case(
            case_files(root, "Ts", case), earlier, plans, configuration, dataset
        )
        if earlier:
            labels = predictor.label_manager.foreground_labels
            data = np.vstack((data, convert_labelmap_to_one_hot(mask[0], labels, data.dtype)))
        logits = predictor.predict_logits_from_preprocessed_data(torch.from_numpy(data))
        export_prediction_from_logits(
            logits, properties, configuration, plans, dataset, str(out / case)
        )


def agreement(theirs, ours):
    """The least share of equal voxels and the least Dice in a case, and the classes seen."""
    shares, dices, seen = [], [], set()
    for path in sorted(theirs.iterdir()):
        a, b = (sitk.GetArrayFromImage(sitk.ReadImage(file)) for file in (path, ours / path.name))
        shares.append((a == b).mean())
        for label in np.union1d(a, b)[1:]:
            seen.add(int(label))
            dices.append(
                2 * ((a == label) & (b == label)).sum() / ((a == label).sum() + (b == label).sum())
            )
    return min(shares), min(dices, default=0), len(seen)


def compare_folders(names):
    passed = True
    for number, (name, kind) in enumerate(KINDS.items(), 1):
        if names and name not in names:
            continue
        root, link = make_dataset(number, kind["data"]), WORK / name
        for mirrors in (False, True):
            theirs, ours = (
                WORK / "predicted" / f"{name}_{mirrors}_{who}" for who in ("theirs", "ours")
            )
            with contextlib.redirect_stdout(io.StringIO()):
                if not link.exists():
                    link.symlink_to(make_results(number, root, kind))
                if not theirs.exists():
                    predict_upstream(link.resolve(), root, theirs, mirrors)
            toolkit(
                "predict",
                "--checkpoint",
                link,
                root / "imagesTs",
                "--out",
                ours,
                *["--tta"][:mirrors],
            )
            share, dice, classes = agreement(theirs, ours)
            passed &= share >= 0.995 and dice >= 0.99
            print(f"{name:11} mirrored {mirrors!s:5}", end="  ")
            print(f"voxels {share:.5f}  Dice {dice:.5f}  {classes} classes", flush=True)
    return passed


def copy_small(results, target):
    """Without the optimiser, and with weights rounded to 16 bits."""
    target.mkdir(parents=True)
    for name in ("plans.json", "dataset.json"):
        save_json(target / name, json.loads((results / name).read_text()))
    for path in results.glob("fold_*/checkpoint_final.pth"):
        checkpoint = torch.load(path, weights_only=False)
        halves = {}
        for name, tensor in checkpoint["network_weights"].items():
            checkpoint["network_weights"][name] = halves.setdefault(
                tensor.data_ptr(), tensor.half()
            )
        checkpoint["optimizer_state"] = None
        checkpoint["init_args"] = {"configuration": checkpoint["init_args"]["configuration"]}
        (target / path.parent.name).mkdir()
        torch.save(checkpoint, target / path.parent.name / path.name)


def write_fixtures():
    """Some of the folders, with one input and nnU-Net's predictions, as the tests keep them."""
    for name in ("plain", "old_plans", "slices", "regions", "cascade"):
        root, results, data = (
            WORK / "nnunet_results" / name,
            (WORK / name).resolve(),
            KINDS[name]["data"],
        )
        shutil.rmtree(root, ignore_errors=True)
        for stage in results.parent.glob("*__*"):
            if stage == results or "lowres" in stage.name:
                copy_small(stage, root / stage.name)
        smaller = {**data, "shape": [0.75 * side for side in data["shape"]]}
        image, _ = make_case(smaller, np.random.default_rng(0))
        for channel, values in enumerate(image):
            spacing = np.array(data["spacing"]) * [1.3, 1.1, 1.2]
            save_volume(
                root / f"imagesTs/case6_{channel:04}.nii.gz", values.astype(np.uint8), spacing
            )
        for folder, mirrors in (("plain", False), ("mirrored", True)):
            with contextlib.redirect_stdout(io.StringIO()):
                predict_upstream(root / results.name, root, root / folder, mirrors)
            shutil.rmtree(root / f"{folder}_first", ignore_errors=True)
    return True


def random_dataset(number):
    """Scans of ones, of which only the shapes and the spacings matter."""
    random = np.random.default_rng(number)
    root = WORK / "raw" / f"Dataset{number:03}_Shapes"
    spacing = np.full(3, random.uniform(0.4, 2))
    spacing[random.integers(3)] *= random.choice([1, 1.5, 2.5, 4, 8])
    shape = random.uniform(40, 300, 3) * spacing.min() / spacing
    cases = []
    for index in range(random.integers(3, 6)):
        own_spacing = (spacing * random.uniform(0.8, 1.3, 3)).astype(np.float32)
        own_shape = np.maximum(shape * random.uniform(0.8, 1.2, 3), 4).astype(int)
        ones = np.ones(own_shape, np.uint8)
        save_volume(root / "imagesTr" / f"case{index}_0000.nii.gz", ones, own_spacing)
        save_volume(root / "labelsTr" / f"case{index}.nii.gz", ones, own_spacing)
        cases.append((own_spacing.tolist(), own_shape.tolist()))
    labels = {"background": 0} | {f"c{k}": k for k in range(1, random.integers(2, 30))}
    save_json(
        root / "dataset.json",
        {
            "channel_names": {0: "T1"},
            "labels": labels,
            "numTraining": len(cases),
            "file_ending": ".nii.gz",
        },
    )
    save_json(
        WORK / "preprocessed" / root.name / "dataset_fingerprint.json",
        {
            "spacings": [case[0] for case in cases],
            "shapes_after_crop": [case[1] for case in cases],
            "foreground_intensity_properties_per_channel": {},
            "median_relative_size_after_cropping": 1,
        },
    )
    return root, {"cases": cases, "classes": len(labels) - 1}


def compare_plans(count):
    """Also writes nnU-Net's plans, which the tests keep as nnunet_plans.json."""
    figures, equal = [], 0
    for number in range(100, 100 + count):
        root, figure = random_dataset(number)
        figure["like"] = list(PLANNERS)[max(number % 6 - 2, 0)]
        with contextlib.redirect_stdout(io.StringIO()):
            theirs = plan_upstream(figure["like"], number)["configurations"]["3d_fullres"]
        kwargs = theirs["architecture"]["arch_kwargs"]
        figure["plan"] = {
            "patch": [int(side) for side in theirs["patch_size"]],
            "batch_size": int(theirs["batch_size"]),
            "strides": np.array(kwargs["strides"]).tolist(),
            "kernels": np.ravel(kwargs["kernel_sizes"]).tolist(),
            "features": list(kwargs["features_per_stage"]),
            "batch_dice": theirs["batch_dice"],
        }
        figure["spacing"] = [float(length) for length in theirs["spacing"]]
        ours = json.loads(toolkit("data", "plan", root, "--like", figure["like"], "--json"))
        ours = ours["recipe"]["model"] | ours["recipe"]["loss"] | ours
        is_equal = np.allclose(ours["spacing"], figure["spacing"], rtol=1e-6) and all(
            ours[key] == value for key, value in figure["plan"].items()
        )
        equal += is_equal
        if not is_equal:
            print(number, figure, {key: ours[key] for key in [*figure["plan"], "spacing"]})
        figures.append(figure)
    save_json(WORK / "nnunet_plans.json", figures)
    print(f"{equal} of {count} plans are equal")
    return equal == count


if __name__ == "__main__":
    words = sys.argv[3:] or ["plans", "folders"]
    outcomes = [
        "plans" not in words or compare_plans(30),
        "folders" not in words or compare_folders([word for word in words if word in KINDS]),
        "fixtures" not in words or write_fixtures(),
    ]
    sys.exit(0 if all(outcomes) else 1)
