#include "host/conformance/isolation.hpp"

#include <cstring>

#include <fcntl.h>

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/base/process.hpp"
#include "host/base/stopwatch.hpp"

namespace toolkit {
namespace {

/// Names the journal: a file with a line for each verdict so far. Set only for a child.
constexpr const char* kJournalVariable = "TOOLKIT_ISOLATED_JOURNAL";

std::vector<Verdict> read_journal(const fs::path& journal) {
  const std::string text = read_bytes(journal);
  std::vector<Verdict> verdicts;
  for (const std::string& line : split(text.substr(0, text.rfind('\n') + 1), '\n')) {
    if (line.empty()) continue;
    const Json entry = Json::parse(line);
    verdicts.push_back({entry.at(0), entry.at(1)});
  }
  return verdicts;
}

void add_to_journal(const fs::path& journal, const Verdict& verdict) {
  File(journal, O_WRONLY | O_APPEND)
      .append(to_text(Json::array({verdict.status, verdict.detail})) + "\n");
}

bool is_ruled_out(const IsolatedStep& step, const std::vector<Verdict>& verdicts) {
  return step.needs && verdicts.at(*step.needs).status != Verdict::Status::kPassed;
}

void run_as_child(Session& session, const std::vector<IsolatedStep>& steps,
                  const fs::path& journal) {
  for (std::vector<Verdict> verdicts = read_journal(journal); verdicts.size() < steps.size();) {
    const IsolatedStep& step = steps[verdicts.size()];
    if (!step.run) return;
    Verdict verdict = Verdict::skipped("");
    try {
      if (!is_ruled_out(step, verdicts)) verdict = step.run();
    } catch (...) {
      verdict = Verdict::failed(current_error().what());
    }
    session.throw_if_stopped();
    add_to_journal(journal, verdicts.emplace_back(verdict));
  }
}

std::string how_it_ended(int status, const std::string& errors) {
  const Strings lines = split(trim(errors), '\n');
  return (status < 0 ? fmt::format("it crashed ({})", strsignal(-status))
                     : fmt::format("it ended the process, with the status {}", status)) +
         (lines.empty() ? "" : "; the last that it printed was: " + lines.back());
}

/// Returns once the child has ended or been ended, with the verdict for a step that it was in.
Verdict supervise(Session& session, const fs::path& journal, const std::vector<IsolatedStep>& steps,
                  const Isolation& isolation) {
  // Its temporary files go with the journal, however it ends.
  Process child({.arguments = isolation.command,
                 .environment = {{kJournalVariable, journal}, {"TMPDIR", journal.parent_path()}},
                 .capture = true});
  size_t done = read_journal(journal).size();
  for (Stopwatch in_step; in_step.seconds() < isolation.seconds_a_step;) {
    const std::optional<int> status = child.wait_for(0.05);
    session.throw_if_stopped();
    if (status == 0 && !steps.back().run && read_journal(journal).size() + 1 == steps.size())
      return {};
    if (status) return Verdict::failed(how_it_ended(*status, child.errors()));
    if (const size_t now = read_journal(journal).size(); std::exchange(done, now) != now) {
      in_step = {};
      session.reporter().progress({"Checking", static_cast<int64_t>(done), std::ssize(steps)});
    }
  }
  return Verdict::failed(
      fmt::format("it did not finish within {} s; if it is only slow, raise --timeout",
                  isolation.seconds_a_step));
}

}  // namespace

const char* Verdict::word() const {
  if (status == Status::kSkipped) return "skipped";
  return status == Status::kPassed ? "passed" : "failed";
}

std::optional<std::vector<Verdict>> run_isolated(Session& session,
                                                 const std::vector<IsolatedStep>& steps,
                                                 const Isolation& isolation) {
  if (const fs::path journal = environment(kJournalVariable); !journal.empty()) {
    run_as_child(session, steps, journal);
    return std::nullopt;
  }
  const TemporaryFolder folder;
  const fs::path journal = folder.path() / "journal";
  write_atomically(journal, "");
  while (read_journal(journal).size() < steps.size()) {
    const Verdict interrupted = supervise(session, journal, steps, isolation);
    if (read_journal(journal).size() < steps.size()) add_to_journal(journal, interrupted);
  }
  return read_journal(journal);
}

}  // namespace toolkit
