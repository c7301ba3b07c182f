#include "host/plugin/instance.hpp"

#include "host/plugin/library.hpp"

namespace toolkit {

Instance::Instance(Session& session, const std::string& kind, const std::string& name)
    : session_(session),
      info_(session.registry().component(kind, name)),
      component_(load_component(session.registry().plugin(info_.plugin), info_)) {}

Instance::~Instance() {
  if (created_ && component_.destroy != nullptr) component_.destroy(self_);
}

std::string Instance::label() const { return fmt::format("{} '{}'", info_.kind, info_.name); }

void Instance::create(const Json& entry, Json& description, const std::string& path,
                      ModelState* declaring, const StepContext& step_context) {
  Json options = Json::object();
  for (const Option& option : info_.options) {
    options[option.name] = option.coerce(member(entry, option.name), option.name);
  }
  if (component_.create != nullptr) {
    Json draft = description;
    const tk_setup setup{sizeof(tk_setup), to_node(options), to_node(draft), path.c_str()};
    Call context = call(step_context);
    context.declaring = declaring;
    check(context, [&] { return component_.create(&context, &setup, &self_); });
    description = std::move(draft);
  }
  created_ = true;
}

void Instance::fail(tk_status status, const std::string& message) const {
  const std::string cause = message.empty() ? "it gave no reason" : message;
  if (status == TK_CANCELLED) throw Cancelled("interrupted");
  // These kinds name the file at fault, which says more than their own name would.
  const bool names_files =
      info_.kind == "reader" || info_.kind == "dataset" || info_.kind == "importer";
  if (status == TK_BAD_INPUT && names_files && !message.empty()) throw InputError("{}", cause);
  if (status == TK_BAD_INPUT) throw InputError("{}: {}", label(), cause);
  throw Failure("{} of plugin '{}' failed: {}", label(), info_.plugin, cause);
}

}  // namespace toolkit
