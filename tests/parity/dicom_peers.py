"""Holds RTSTRUCT, SEG, .seg.nrrd and compressed DICOM against other programs, in both directions.

    python tests/parity/dicom_peers.py build/bin [PATIENT_FOLDER...]

It needs highdicom, rt-utils, pynrrd, matplotlib, pyjpegls, pylibjpeg-openjpeg and Debian's
dicom3tools. A patient's folder holds CT/, RS.dcm and mask.nii.gz, which needs nibabel too. It
prints how many voxels differ in each comparison, and fails if any do.
"""

import gzip
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import highdicom as hd
import nrrd
import numpy as np
import pydicom
from matplotlib.path import Path as Polygon
from pydicom import uid
from pydicom.sr.codedict import codes
from rt_utils import RTStructBuilder

SIDE = 61  # Odd, so that a SEG's frames do not end with a byte.
SLICES = 4
AXIAL = [1, 0, 0, 0, 1, 0]
OBLIQUE = [2 / 3, 2 / 3, 1 / 3, -2 / 3, 1 / 3, 2 / 3]
failures = []


def report(what, count, unit="voxels differ"):
    print(f"{what:70} {count} {unit}")
    if count:
        failures.append(what)


def compare(what, found, expected):
    report(what, sum(int((found[name] != mask).sum()) for name, mask in expected.items()))


def toolkit(command, *words):
    program = Path(sys.argv[1]) / f"toolkit-{command}"
    done = subprocess.run([program, *map(str, words)], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{program} failed: {done.stderr}")


def convert(patient, writer):
    """The labels in a patient's folder as the toolkit reads them, saved by one of its writers."""
    out = Path(tempfile.mkdtemp(dir=patient.parent))
    toolkit("data", "preview", patient, "--set", f"overlay.use={writer}", "--out", out)
    return next(out.glob("CT.*"))


def write_series(folder, cosines, values, syntax=uid.ExplicitVRLittleEndian):
    folder.mkdir(parents=True)
    study, series, frame = (uid.generate_uid(prefix=None) for _ in range(3))
    normal = np.cross(cosines[:3], cosines[3:])
    for z, pixels in enumerate(values):
        image = pydicom.Dataset()
        image.update(
            {
                "SOPClassUID": uid.CTImageStorage,
                "SOPInstanceUID": uid.generate_uid(prefix=None),
                "StudyInstanceUID": study,
                "SeriesInstanceUID": series,
                "FrameOfReferenceUID": frame,
                "Modality": "CT",
                "PatientName": "TEST^PHANTOM",
                "PatientID": "TEST",
                "PatientBirthDate": "",
                "PatientSex": "O",
                "StudyDate": "20000101",
                "StudyTime": "000000",
                "StudyID": "1",
                "AccessionNumber": "",
                "ImageOrientationPatient": [f"{x:.8f}" for x in cosines],
                "ImagePositionPatient": [f"{x:.5f}" for x in [-90, 40, -700] + 2.5 * z * normal],
                "PixelSpacing": [0.7, 0.7],
                "SliceThickness": 2.5,
            }
        )
        image.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        if syntax.is_compressed:
            image.compress(syntax, generate_instance_uid=False)
        image.file_meta.TransferSyntaxUID = syntax
        image.save_as(folder / f"{len(values) - z}.dcm", enforce_file_format=True)


def slices_of(patient):
    def height(image):
        cosines = np.array(image.ImageOrientationPatient, float)
        return np.cross(cosines[:3], cosines[3:]) @ np.array(image.ImagePositionPatient, float)

    return sorted(map(pydicom.dcmread, (patient / "CT").iterdir()), key=height)


def write_seg(patient, masks, kind="BINARY", syntax=uid.ExplicitVRLittleEndian):
    segments = [
        hd.seg.SegmentDescription(number, name, codes.SCT.Tissue, codes.SCT.Tissue, "MANUAL")
        for number, name in enumerate(masks, 1)
    ]
    pixels = np.stack(list(masks.values()), -1)
    pixels = np.where(pixels, 0.8, 0.3) if kind == "FRACTIONAL" else pixels.astype(np.uint8)
    identity = [hd.UID(), 2, hd.UID(), 1, "test", "test", "1", "1"]
    hd.seg.Segmentation(
        slices_of(patient), pixels, kind, segments, *identity, transfer_syntax_uid=syntax
    ).save_as(patient / "labels.dcm")


def read_by_pynrrd(file):
    voxels, header = nrrd.read(str(file), index_order="C")
    layers = voxels.reshape(*voxels.shape[:3], -1)
    starts = [key.removesuffix("Name") for key in header if key.endswith("_Name")]
    return {
        header[f"{start}Name"]: layers[..., int(header[f"{start}Layer"])]
        == int(header[f"{start}LabelValue"])
        for start in starts
    }


def read_by_highdicom(file, patient):
    seg = hd.seg.segread(file)
    instances = [image.SOPInstanceUID for image in slices_of(patient)]
    voxels = seg.get_pixels_by_source_instance(instances, assert_missing_frames_are_empty=True)
    return {item.SegmentLabel: voxels[..., k] != 0 for k, item in enumerate(seg.SegmentSequence)}


def read_by_rt_utils(file, patient, shape):
    """It makes its array with the rows and columns exchanged, which only square slices survive."""
    rois = RTStructBuilder.create_from(str(patient / "CT"), str(file))
    masks = {name: np.zeros(shape, bool) for name in rois.get_roi_names()}
    side = min(shape[1:])
    for name, mask in masks.items():
        mask[:, :side, :side] = rois.get_roi_mask_by_name(name).transpose(2, 0, 1)[:, :side, :side]
    return masks


def read_by_centres(file, patient, shape, combine):
    """The voxels whose centres matplotlib finds in the contours, which `combine` joins."""
    images = {image.SOPInstanceUID: (z, image) for z, image in enumerate(slices_of(patient))}
    centres = np.indices(shape[1:])[::-1].reshape(2, -1).T
    rois = pydicom.dcmread(file)
    masks = {}
    for roi, drawn in zip(rois.StructureSetROISequence, rois.ROIContourSequence, strict=True):
        mask = masks[roi.ROIName] = np.zeros(shape, bool)
        for contour in drawn.get("ContourSequence", []):
            z, image = images[contour.ContourImageSequence[0].ReferencedSOPInstanceUID]
            points = np.reshape(contour.ContourData, (-1, 3)) - image.ImagePositionPatient
            corners = points @ np.reshape(image.ImageOrientationPatient, (2, 3)).T
            inside = Polygon(corners / image.PixelSpacing[::-1]).contains_points(centres)
            mask[z] = combine(mask[z], inside.reshape(shape[1:]))
    return masks


def check_results(title, patient, masks):
    shape = next(iter(masks.values())).shape
    rtstruct, seg = convert(patient, "rtstruct"), convert(patient, "seg")
    compare(f"{title}: our .seg.nrrd in pynrrd", read_by_pynrrd(convert(patient, "slicer")), masks)
    compare(f"{title}: our SEG in highdicom", read_by_highdicom(seg, patient), masks)
    drawn = {name: mask for name, mask in masks.items() if mask.any()}
    compare(f"{title}: our RTSTRUCT in rt-utils", read_by_rt_utils(rtstruct, patient, shape), drawn)
    for rule, combine in [("even-odd", np.logical_xor), ("united", np.logical_or)]:
        found = read_by_centres(rtstruct, patient, shape, combine)
        compare(f"{title}: our RTSTRUCT by centres, {rule}", found, drawn)
    for file in [rtstruct, seg]:
        said = subprocess.run(["dciodvfy", file], capture_output=True, text=True).stderr
        report(f"{title}: dciodvfy on {file.name}", said.count("Error"), "errors")


def check_labels(title, patient, masks):
    def check(what, expected):
        compare(f"{title}: {what}", read_by_pynrrd(convert(patient, "slicer")), expected)

    apart = {"ring": masks["ring"], "sparse": masks["sparse"] & ~masks["ring"]}
    plain = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.JPEG2000Lossless]
    for kind, expected, syntaxes in [
        ("BINARY", masks, plain),
        ("FRACTIONAL", masks, [*plain, uid.RLELossless, uid.JPEGLSLossless]),
        ("LABELMAP", apart, [*plain, uid.RLELossless, uid.JPEGLSLossless]),
    ]:
        for syntax in syntaxes:
            write_seg(patient, expected, kind, syntax)
            check(f"highdicom's {kind} SEG, {syntax.keyword}", expected)
    rois = RTStructBuilder.create_new(str(patient / "CT"))
    for name, mask in masks.items():
        rois.add_roi(mask.transpose(1, 2, 0), name=name)
    rois.save(str(patient / "labels.dcm"))
    check("rt-utils' RTSTRUCT", masks)


def check_compressed_scans(folder, values, masks):
    """A shard holds the scan as the toolkit has read it."""
    for syntax in [
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
        uid.RLELossless,
        uid.DeflatedExplicitVRLittleEndian,
    ]:
        patient = folder / syntax.keyword
        write_series(patient / "CT", AXIAL, values, syntax)
        write_seg(patient, masks)
        shards = folder / f"{syntax.keyword}_shards"
        toolkit("data", "pack", patient, "--out", shards)
        with tarfile.open(next(shards.rglob("*.tar"))) as shard:
            name = next(name for name in shard.getnames() if name.endswith("image.npy.gz"))
            image = np.load(io.BytesIO(gzip.decompress(shard.extractfile(name).read())))
        report(f"pydicom's scan, {syntax.keyword}", int((image[0] != values).sum()))


def main(folder):
    random = np.random.default_rng(0)
    shape = (SLICES, SIDE, SIDE)
    z, y, x = np.indices(shape)
    radius = np.hypot(x - 27, y - 33)
    masks = {
        "ring": (radius % 8 < 3) & (z != 2),
        "dense": random.random(shape) < 0.8,
        "even": random.random(shape) < 0.55,
        "sparse": random.random(shape) < 0.1,
    }
    values = random.integers(-1024, 3000, shape).astype(np.int16)
    for title, cosines in [("axial", AXIAL), ("oblique", OBLIQUE)]:
        patient = folder / title
        write_series(patient / "CT", cosines, values)
        with_empty = {"absent": np.zeros(shape, bool)} | masks
        write_seg(patient, with_empty)
        check_results(title, patient, with_empty)
        check_labels(title, patient, masks)
    check_compressed_scans(folder, values, masks)
    for given in map(Path, sys.argv[2:]):
        import nibabel

        patient = shutil.copytree(given, folder / given.name)
        name = pydicom.dcmread(patient / "RS.dcm").StructureSetROISequence[0].ROIName
        published = np.asarray(nibabel.load(patient / "mask.nii.gz").dataobj).T != 0
        check_results(given.name, patient, {name: published})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
    sys.exit(f"{len(failures)} comparisons failed" if failures else 0)
