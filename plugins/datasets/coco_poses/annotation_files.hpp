#pragma once

#include "common/boxes/coco_layout.hpp"
#include "toolkit/sdk/plugin.hpp"

inline constexpr const char* kPrefix = "person_keypoints_";

/// Those that the options name, or else those that are found. Someone who only scores need not have
/// the training data, so that is left out if it is absent.
std::vector<common::CocoSource> present_sources(const tk::Setup& setup);
