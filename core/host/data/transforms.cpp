#include "host/data/transforms.hpp"

#include "host/base/stopwatch.hpp"
#include "host/data/roles.hpp"

namespace toolkit {

Transforms::Transforms(Session& session, const Recipe& recipe, const Json& description) {
  require_roles_handled(recipe, session.registry());
  for (const Json& entry : recipe.entries("transforms")) {
    transforms_.emplace_back(session, entry, description);
    when_.push_back(entry["when"]);
    seconds_.emplace_back(0);
  }
}

std::string Transforms::slowest() const {
  const auto most =
      std::ranges::max_element(seconds_, {}, [](const auto& own) { return own.load(); });
  return most == seconds_.end() ? "" : transforms_[most - seconds_.begin()].info().name;
}

bool Transforms::applies(int64_t stage, const StepContext& step_context) const {
  return when_[stage] != (step_context.training ? "eval" : "train");
}

int64_t Transforms::fixed_count(const StepContext& step_context) const {
  int64_t count = 0;
  while (count < std::ssize(transforms_) &&
         (transforms_[count].info().deterministic || !applies(count, step_context))) {
    ++count;
  }
  return count;
}

std::vector<Record> Transforms::apply_fixed(const Record& sample,
                                            const StepContext& step_context) const {
  return apply_range({sample}, step_context, 0, fixed_count(step_context));
}

std::vector<Record> Transforms::apply_rest(std::vector<Record> samples,
                                           const StepContext& step_context,
                                           const Others& others) const {
  return apply_range(std::move(samples), step_context, fixed_count(step_context),
                     std::ssize(transforms_), others);
}

std::vector<Record> Transforms::apply_range(std::vector<Record> samples,
                                            const StepContext& step_context, int64_t begin,
                                            int64_t end, const Others& others) const {
  for (int64_t stage = begin; stage < end; ++stage) {
    if (!applies(stage, step_context)) continue;
    const Stopwatch watch;
    std::vector<Record> made;
    for (int64_t i = 0; i < std::ssize(samples); ++i) {
      const DrawSample draw = [&](RandomKey key) {
        StepContext own = step_context;
        own.key = key;
        const std::vector<Record> drawn = apply_range(others(key), own, begin, stage, others);
        return drawn.empty() ? samples[i] : drawn[key.draw(1) % drawn.size()];
      };
      try {
        std::ranges::move(
            transforms_[stage].apply(samples[i], step_context / stage / i, others ? draw : nullptr),
            std::back_inserter(made));
      } catch (const Error& error) {
        throw_error(error.status(), fmt::format("{}: {}", samples[i].text("name"), error.what()));
      }
    }
    samples = std::move(made);
    seconds_[stage] += watch.seconds();
  }
  return samples;
}

}  // namespace toolkit
