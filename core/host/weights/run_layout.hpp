#pragma once

#include <array>
#include <optional>
#include <string>

#include "host/base/files.hpp"
#include "host/plugin/session.hpp"

/// The files in a run's folder, for whoever reads one.
namespace toolkit::run_layout {

inline constexpr const char* kConfig = "config.yaml";
inline constexpr const char* kLog = "train.log";
inline constexpr const char* kSplit = "split.json";
inline constexpr const char* kMetrics = "metrics.jsonl";
inline constexpr const char* kReport = "report.html";
inline constexpr const char* kPrevious = "previous.safetensors";
inline constexpr const char* kLast = "last.safetensors";
inline constexpr const char* kBest = "best.safetensors";
/// A copy of a checkpoint with its int8 calibration. Scoring writes it, and not the run.
inline constexpr const char* kCalibrated = "int8.safetensors";
inline constexpr const char* kCheckpoints = "checkpoints";
inline constexpr const char* kBestByClass = "best_per_class";
inline constexpr std::array kOwnNames{kLast,    kBest,        kConfig,      kLog,      kSplit,
                                      kMetrics, kCheckpoints, kBestByClass, kPrevious, kReport};

/// Whether a run writes a file or folder of that name.
bool is_own_name(const std::string& name);
/// The folder of the run that wrote this checkpoint, if it is still in it.
std::optional<fs::path> of_checkpoint(const fs::path& file);
/// That run's config.yaml; empty if there is none.
fs::path config_of(const fs::path& checkpoint);

/// Of a run's folder, its best checkpoint, and while it has none its last. Anything else itself.
fs::path weights_at(const fs::path& path);

/// A local path as it is. For an address, a copy of the file, or of a run's best checkpoint, and
/// while it has none its last. For hf:ID, that model's folder.
fs::path fetch_weights(Session& session, const std::string& place);

}  // namespace toolkit::run_layout
