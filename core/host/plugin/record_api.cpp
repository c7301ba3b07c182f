#include "host/ops/deferred_image.hpp"
#include "host/plugin/call.hpp"
#include "host/plugin/sized.hpp"
#include "host/plugin/tensors.hpp"
#include "host/record/record.hpp"

namespace toolkit {
namespace {

bool expose(const Field* field, tk_field* out) {
  if (field == nullptr || !is_sized(*out)) return false;
  out->name = field->name.c_str();
  out->tensor = borrow_handle(field->tensor);
  out->role = field->role;
  out->batching = field->batching;
  return true;
}

void set(Record& record, const tk_field& field) {
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw Failure("cannot set the field '{}': {}", field.name, rule);
  };
  require(field.tensor != nullptr, "its tensor is null");
  require(field.role >= TK_ROLE_PLAIN && field.role <= TK_ROLE_OBJECT_MASKS, "its role is unknown");
  require(field.batching >= TK_BATCH_NONE && field.batching <= TK_BATCH_RAGGED,
          "its batching rule is unknown");
  at::Tensor tensor = from_handle_as_is(field.tensor);
  if (!is_deferred_image(tensor)) tensor = from_handle(field.tensor);
  // In a graph, whose tensors have no numbers, the batch's axis comes first.
  const int64_t rank = tensor.dim() - (tensor.is_meta() ? 1 : 0);
  require(field.role != TK_ROLE_OBJECT_MASKS ||
              (tensor.scalar_type() == at::kInt && rank == 2 && tensor.size(-1) == 4) ||
              (tensor.scalar_type() == at::kFloat && rank == 3),
          "objects' masks must be int32 [runs, 4] or float32 [objects, height, width]");
  require(field.role != TK_ROLE_BOXES || (rank == 2 && tensor.size(-1) == 4),
          "boxes must have the shape [objects, 4]");
  record.set({field.name, std::move(tensor), field.role, field.batching});
}

}  // namespace

const tk_record_api kRecordApi{
    .struct_size = sizeof(tk_record_api),
    .create =
        [](tk_context* context, const tk_record* original, tk_record** record) {
          return guarded(context, [&] {
            *record = original != nullptr ? new Record(*original) : new Record();
            ++owned_handles().records;
          });
        },
    .destroy =
        [](tk_record* record) {
          if (record != nullptr) --owned_handles().records;
          delete record;
        },
    .size = [](const tk_record* record) { return record->fields.size(); },
    .at =
        [](const tk_record* record, size_t index, tk_field* field) {
          return index < record->fields.size() && expose(&record->fields[index], field);
        },
    .find = [](const tk_record* record, const char* name,
               tk_field* field) { return expose(record->find(name), field); },
    .set =
        [](tk_context* context, tk_record* record, const tk_field* field) {
          return guarded(context,
                         [&] { set(*record, sized_copy(*field, "a tk_field", &tk_field::name)); });
        },
    .erase =
        [](tk_record* record, const char* name) {
          if (const Field* field = record->find(name)) {
            record->fields.erase(record->fields.begin() + (field - record->fields.data()));
          }
        },
    .text =
        [](const tk_record* record, const char* key) {
          const auto found = record->texts.find(key);
          return found == record->texts.end() ? nullptr : found->second.c_str();
        },
    .set_text =
        [](tk_context* context, tk_record* record, const char* key, const char* value) {
          return guarded(context, [&] { record->texts[key] = value; });
        },
    .emit =
        [](tk_context* context, tk_sink* sink, const tk_record* record) {
          return guarded(context, [&] {
            sink->take ? sink->take(*record) : sink->records.push_back(*record);
          });
        },
};

}  // namespace toolkit
