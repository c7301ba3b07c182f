#include "host/infer/results.hpp"

namespace toolkit {

Results::Results(Session& session, Guard guard, const std::vector<Json>& entries, Json description)
    : session_(session), description_(std::move(description)), folder_(session, std::move(guard)) {
  folder_.guard().describe(description_);
  for (const Json& entry : entries) add_writer(entry);
}

void Results::add_writer(const Json& entry) try {
  folder_.collect();
  const fs::path stage = folder_.add_stage();
  try {
    writers_.emplace_back(session_, std::vector<Json>(1, entry), description_, stage);
  } catch (...) {
    folder_.give_up(stage);
    throw;
  }
  stages_.push_back(stage);
  folder_.collect();
} catch (...) {
  folder_.rethrow_unstaged();
}

void Results::protect(const Record& sample) {
  for (const char* key : {"path", "mask_path"}) folder_.guard().protect_sample(sample.text(key));
}

void Results::write(const Record& source, const Record& prediction) {
  // A video's file is open from its first frame on, and must not be taken for an image's.
  if (const std::string video = source.text("video"); std::exchange(video_, video) != video)
    folder_.collect();
  for (Outputs& writer : writers_) {
    try {
      writer.write(source, prediction);
    } catch (...) {
      folder_.abandon_source(writer.last_stem());
      throw;
    }
  }
  empty_ = false;
  folder_.finish_source(writers_.front().last_stem(), source.text("path"));
}

std::exception_ptr Results::finish_writers() {
  std::exception_ptr failure;
  for (size_t i = 0; i < writers_.size(); ++i) {
    try {
      writers_[i].finish();
    } catch (...) {
      folder_.give_up(stages_[i]);
      if (!failure) failure = std::current_exception();
    }
  }
  // A writer may close its files only now.
  writers_.clear();
  return failure;
}

void Results::keep_on_failure(const std::function<void()>& work) {
  folder_.keep_on_failure(
      [&] {
        work();
        folder_.collect();
      },
      [&] { finish_writers(); });
}

void Results::finish() try {
  const std::exception_ptr failure = empty_ ? nullptr : finish_writers();
  writers_.clear();
  folder_.commit();
  if (failure) std::rethrow_exception(failure);
} catch (...) {
  folder_.rethrow_unstaged();
}

}  // namespace toolkit
