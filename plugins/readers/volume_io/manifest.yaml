name: volume_io
version: 0.1.0
abi: "1.0"
summary: reads medical volumes, and writes labels in their input's format, as RTSTRUCT or SEG, or for 3D Slicer

components:
  - kind: reader
    name: volume_reader
    summary: NIfTI, NRRD and MetaImage, with their geometry; a fourth axis becomes the channels
    axes: 3
    suffixes: [.nii, .nii.gz, .nrrd, .nhdr, .mha, .mhd]
  - kind: reader
    name: dicom_reader
    summary: a folder with one DICOM series, or a single file
    axes: 3
    suffixes: [.dcm, .ima]
    series:
      magic: DICM
      offset: 128
      except: [DICOMDIR]
      # The SOP classes of radiotherapy's objects, of segmentations and registrations, and of reports.
      unless: [1.2.840.10008.5.1.4.1.1.481., 1.2.840.10008.5.1.4.1.1.66, 1.2.840.10008.5.1.4.1.1.88.]
    options:
      only_group: {type: bool, default: false, help: "give only the text group, which is the same for one patient's series; the host sets it"}
  - kind: writer
    name: label_files
    summary: labels on the input's own grid, under its name and in its format; NIfTI for DICOM, and PNG for pictures
  - kind: writer
    name: rtstruct
    summary: NAME.rtstruct.dcm, a DICOM RT Structure Set of the input's series, with its patient and study
  - kind: writer
    name: seg
    other_names: [dicom_seg]
    summary: NAME.seg.dcm, a binary DICOM Segmentation of the input's series, with its patient and study
  - kind: writer
    name: slicer
    other_names: [seg.nrrd, nrrd]
    summary: NAME.seg.nrrd, a segmentation for 3D Slicer with named segments, which may overlap
  - kind: writer
    name: probabilities
    summary: probabilities/NAME.nii.gz, or .npy without a geometry, with a channel for the background and each class
