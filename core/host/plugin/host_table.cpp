#include "host/plugin/call.hpp"
#include "host/plugin/session.hpp"
#include "host/plugin/sized.hpp"
#include "host/record/record.hpp"

namespace toolkit {
namespace {

tk_status read(tk_context* context, const tk_source* source, tk_record* record) {
  return guarded(context, [&] {
    const Call& call = Call::of(context);
    Record contents =
        call.session.read(sized_copy(*source, "a tk_source", &tk_source::path), call.defers_images);
    for (Field& field : contents.fields) record->set(std::move(field));
    for (auto& [key, value] : contents.texts) record->texts[key] = std::move(value);
  });
}

tk_status draw_sample(tk_context* context, tk_record* sample) {
  return guarded(context, [&] {
    Call& call = Call::of(context);
    if (call.draw_sample == nullptr) throw Failure("only a transform can draw other samples");
    *sample = (*call.draw_sample)(call.key / "other" / static_cast<int64_t>(call.draws++));
  });
}

constexpr tk_samples_api kSamplesApi{sizeof(tk_samples_api), draw_sample};

}  // namespace

OwnedHandles& owned_handles() {
  static OwnedHandles counts;
  return counts;
}

const tk_host& host_table() {
  static const tk_host table{
      .struct_size = sizeof(tk_host),
      .abi_major = TK_ABI_MAJOR,
      .abi_minor = TK_ABI_MINOR,
      .context = &kContextApi,
      .tensor = &kTensorApi,
      .operation = &kOperationApi,
      .record = &kRecordApi,
      .node = &kNodeApi,
      .state = &kStateApi,
      .read = read,
      .extension = [](const char* id) -> const void* {
        if (std::string_view(id) == TK_LIBTORCH_EXTENSION) return &kLibTorchApi;
        if (std::string_view(id) == TK_SAMPLES_EXTENSION) return &kSamplesApi;
        return std::string_view(id) == TK_OWN_OPERATION_EXTENSION ? &kOwnOperationApi : nullptr;
      }};
  return table;
}

}  // namespace toolkit
