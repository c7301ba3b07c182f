// What the names of joints say. L_Eye, leftEye and eye-left are one name.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace common {

using JointNames = std::vector<std::string>;
/// For each joint of one list, its place in another, or -1.
using JointOrder = std::vector<int64_t>;

/// The left and the right joint of each pair whose names differ only in that word, or in L for R.
std::vector<std::array<int64_t, 2>> side_pairs(const JointNames& names);

/// Whether the name says left or right.
bool names_a_side(const std::string& name);

/// Where each of `wanted` is in `given`.
JointOrder find_joints(const JointNames& wanted, const JointNames& given);

/// Whether both have the same names, in any order.
bool same_joints(const JointNames& first, const JointNames& second);

/// Whether the names are only numbers, as "3" or "joint_3".
bool are_numbered(const JointNames& names);

}  // namespace common
