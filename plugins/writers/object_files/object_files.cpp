#include "coco_dataset.hpp"
#include "pictures.hpp"
#include "text_labels.hpp"
#include "toolkit/sdk.hpp"

TK_PLUGIN(tk::writer<object_files::YoloWriter>("yolo"), tk::writer<object_files::VocWriter>("voc"),
          tk::writer<object_files::LabelImageWriter>("label_images"),
          tk::writer<object_files::CropWriter>("crops"),
          tk::writer<object_files::CocoDatasetWriter>("dataset"))
