#include "host/plugin/kinds.hpp"

#include "host/ops/deferred.hpp"
#include "host/ops/deferred_image.hpp"
#include "host/record/pixels.hpp"

namespace toolkit {
namespace {

std::string chosen(const Json& entry, std::string_view kind) {
  if (!entry.contains("use")) throw InputError("the recipe names no {0}; set {0}.use", kind);
  return entry["use"];
}

Call uncancellable(Call call) {
  call.cancellable = false;
  return call;
}

void require_scalars(const Record& terms, const std::string& label) {
  for (const Field& term : terms.fields) {
    if (term.tensor.dim() != 0) {
      throw Failure("{}: the term '{}' must have rank 0, not the shape {}", label, term.name,
                    c10::str(term.tensor.sizes()));
    }
  }
}

}  // namespace

Reader::Reader(Session& session, const Json& entry)
    : Instance(session, "reader", chosen(entry, "reader")),
      table_(functions<tk_reader>(&tk_reader::read)),
      regions_(
          extension<tk_regions>(TK_REGIONS_EXTENSION, &tk_regions::measure, &tk_regions::read)) {
  Json description = Json::object();
  create(entry, description);
}

at::Tensor Reader::defer(const tk_source& source) const {
  tk_region whole{};
  whole.struct_size = sizeof(whole);
  if (regions_) invoke(call(), regions_->measure, &source, &whole);
  if (!regions_ || whole.width < 1 || whole.height < 1) return {};
  std::shared_ptr<const std::string> bytes;
  if (source.bytes != nullptr)
    bytes =
        std::make_shared<std::string>(static_cast<const char*>(source.bytes), source.byte_count);
  return defer_image(whole, [this, bytes, read = regions_->read,
                             path = std::string(source.path)](const tk_region& region) {
    const tk_source kept{sizeof(tk_source), path.c_str(), bytes ? bytes->data() : nullptr,
                         bytes ? bytes->size() : 0};
    Record record;
    invoke(call(), read, &kept, &region, &record);
    const Field* found = record.find("image");
    if (found == nullptr || found->tensor.dim() != 3 || found->tensor.scalar_type() != at::kByte ||
        found->tensor.size(0) != 3 ||
        found->tensor.size(1) !=
            std::clamp(found->tensor.size(1), region.least_height, region.height) ||
        found->tensor.size(2) !=
            std::clamp(found->tensor.size(2), region.least_width, region.width))
      throw Failure("{}: {} did not give the region that was asked for", path, label());
    return found->tensor;
  });
}

std::vector<Record> Reader::read(const tk_source& source, bool defers) const {
  if (const at::Tensor image = defers ? defer(source) : at::Tensor(); image.defined())
    return {Record{{image_field(image)}, {}}};
  tk_sink sink;
  invoke(call(), table_.read, &source, &sink);
  return std::move(sink.records);
}

void Reader::read_each(const tk_source& source,
                       const std::function<void(const Record&)>& take) const {
  std::exception_ptr thrown;
  tk_sink sink{{}, [&](const Record& record) {
                 try {
                   take(record);
                 } catch (...) {
                   thrown = std::current_exception();
                   throw;
                 }
               }};
  try {
    invoke(call(), table_.read, &source, &sink);
  } catch (const Error&) {
    if (!thrown) throw;
  }
  if (thrown) std::rethrow_exception(thrown);
}

DatasetFormat::DatasetFormat(Session& session, const std::string& name)
    : Instance(session, "dataset", name), table_(functions<tk_dataset>(&tk_dataset::get)) {}

bool DatasetFormat::recognizes(const std::string& path) const {
  bool recognized = false;
  if (table_.recognize != nullptr) {
    Call context = call();
    check(context, [&] { return table_.recognize(&context, path.c_str(), &recognized); });
  }
  return recognized;
}

Dataset::Dataset(Session& session, const Json& entry, const std::string& path, Json known)
    : DatasetFormat(session, chosen(entry, "dataset")),
      description_(std::move(known)),
      keeps_object_masks_(description_.contains("object_masks")) {
  create(entry, description_, path);
  description_.erase("object_masks");
  const Json& splits = member(description_, "splits");
  const bool counted = std::ranges::all_of(splits, [](const Json& split) {
    return member(split, "samples").is_number_integer() && split["samples"] >= 0;
  });
  if (!splits.is_object() || !counted) {
    throw Failure("{} must describe its splits, as splits: {{train: {{samples: N}}}}", label());
  }
  take_lists();
}

int64_t Dataset::size(const std::string& split) const {
  if (!description_["splits"].contains(split)) {
    throw InputError("the dataset has no split '{}'; it has: {}", split, join(splits()));
  }
  return description_["splits"][split]["samples"];
}

std::string Dataset::name(const std::string& split, int64_t index) const {
  const Place place = place_of(split, index);
  if (table_.name == nullptr) return fmt::format("{}/{}", place.split, place.index);
  Json name;
  invoke(call(), table_.name, place.split.c_str(), place.index, to_node(name));
  return to_display(name);
}

Record Dataset::get(const std::string& split, int64_t index, bool defers) const {
  const Place place = place_of(split, index);
  Record sample;
  // Keyed by the sample alone, so that generated data is the same in every epoch and every run.
  Call context = call(StepContext() / place.split / place.index);
  context.defers_images = defers;
  invoke(std::move(context), table_.get, place.split.c_str(), place.index, &sample);
  sample.texts["name"] = name(split, index);
  if (!keeps_object_masks_)
    std::erase_if(sample.fields, [](const Field& own) { return own.role == TK_ROLE_OBJECT_MASKS; });
  if (description_.contains("pixel_type")) fit_pixels(call().session, sample, description_);
  return sample;
}

Transform::Transform(Session& session, const Json& entry, Json description)
    : Instance(session, "transform", chosen(entry, "transform")),
      table_(functions<tk_transform>(&tk_transform::apply)) {
  create(entry, description);
}

std::vector<Record> Transform::apply(const Record& sample, const StepContext& step_context,
                                     const DrawSample& others) const {
  const DrawSample itself = [&](RandomKey /*key*/) { return sample; };
  Call context = call(step_context);
  context.draw_sample = others ? &others : &itself;
  tk_sink sink;
  invoke(std::move(context), table_.apply, &sample, &sink);
  return std::move(sink.records);
}

Codec::Codec(Session& session, const Json& entry, Json description)
    : Instance(session, "codec", chosen(entry, "codec")),
      table_(functions<tk_codec>(&tk_codec::encode, &tk_codec::decode)) {
  create(entry, description);
}

Record Codec::encode(Record sample, const StepContext& step_context) const {
  invoke(call(step_context), table_.encode, &sample);
  return sample;
}

Record Codec::decode(const Record& sample, const Record& outputs) const {
  Record prediction;
  invoke(call(), table_.decode, &sample, &outputs, &prediction);
  return prediction;
}

Record Codec::refine(Record prediction) const {
  if (table_.refine != nullptr) invoke(call(), table_.refine, &prediction);
  return prediction;
}

Model::Model(Session& session, const Json& entry, Json description, int64_t seed)
    : Instance(session, "model", chosen(entry, "model")),
      table_(functions<tk_model>()),
      stage_table_(extension<tk_stages>(TK_STAGES_EXTENSION, &tk_stages::describe, &tk_stages::run)
                       .value_or(tk_stages{})),
      prepare_table_(extension<tk_prepare>(TK_PREPARE_EXTENSION, &tk_prepare::prepare)),
      description_(std::move(description)) {
  if (stage_table_.run == nullptr) functions<tk_model>(&tk_model::forward);
  create(entry, description_, "", &state_, {.key = RandomKey(seed) / "create"});
  if (stage_table_.run == nullptr) return;
  Json described = Json::array();
  invoke(call(), stage_table_.describe, to_node(described));
  stages_ = parse_stages(described, state_, label());
}

Call Model::forward_call(const StepContext& step_context) const {
  Call context = uncancellable(call(step_context));
  context.state = &state_;
  context.statistics = step_context.statistics;
  context.watcher = step_context.watcher;
  return context;
}

Record Model::prepare(Record batch, const StepContext& step_context) const {
  if (!prepare_table_) return batch;
  Record fields;
  invoke(call(step_context), prepare_table_->prepare, &batch, !state_.device().is_cpu(), &fields);
  for (Field& field : fields.fields) batch.set(std::move(field));
  return batch;
}

Record Model::forward(const Record& batch, const StepContext& step_context) const {
  Record outputs;
  if (table_.forward != nullptr) {
    invoke(forward_call(step_context), table_.forward, &batch, &outputs);
    materialize_deferred();
  } else {
    outputs = run_stages(
        stages_, 0, stages_.size(), batch,
        [&](size_t index, const Record& inputs) { return run_stage(index, inputs, step_context); });
  }
  if (outputs.fields.empty()) throw Failure("{} gave no outputs", label());
  return outputs;
}

Record Model::run_stage(size_t index, const Record& inputs, const StepContext& step_context) const {
  Record outputs;
  invoke(forward_call(step_context / stages_.at(index).name), stage_table_.run, index, &inputs,
         &outputs);
  materialize_deferred();
  return outputs;
}

Loss::Loss(Session& session, const Json& entry, Json description)
    : Instance(session, "loss", chosen(entry, "loss")), table_(functions<tk_loss>(&tk_loss::sum)) {
  create(entry, description);
}

Record Loss::sum(const Record& outputs, const Record& batch,
                 const StepContext& step_context) const {
  Record sums;
  invoke(uncancellable(call(step_context)), table_.sum, &outputs, &batch, &sums);
  if (sums.fields.empty()) throw Failure("{} gave no terms", label());
  require_scalars(sums, label());
  return sums;
}

Record Loss::measure(const Record& outputs, const Record& batch) const {
  Record measures;
  if (table_.measure != nullptr)
    invoke(uncancellable(call()), table_.measure, &outputs, &batch, &measures);
  require_scalars(measures, label());
  return measures;
}

Record Loss::count(const Record& batch, const StepContext& step_context) const {
  Record counts;
  if (table_.count != nullptr)
    invoke(uncancellable(call(step_context)), table_.count, &batch, &counts);
  require_scalars(counts, label());
  return counts;
}

Filter::Filter(Session& session, const Json& entry, Json description)
    : Instance(session, "filter", chosen(entry, "filter")),
      table_(functions<tk_filter>(&tk_filter::apply)) {
  create(entry, description);
}

Record Filter::apply(const Record& source, Record prediction) const {
  const std::lock_guard lock(mutex_);
  invoke(call(), table_.apply, &source, &prediction);
  return prediction;
}

Metric::Metric(Session& session, const Json& entry, Json description)
    : Instance(session, "metric", chosen(entry, "metric")),
      table_(functions<tk_metric>(&tk_metric::tally, &tk_metric::summarize)) {
  create(entry, description);
}

Record Metric::tally(const Record& truth, const Record& prediction) const {
  Record tally;
  invoke(call(), table_.tally, &truth, &prediction, &tally);
  return tally;
}

Json Metric::summarize(const std::vector<Record>& tallies) const {
  Json results = Json::object();
  invoke(call(), table_.summarize, pointers_to(tallies).data(), tallies.size(), to_node(results));
  return results;
}

Json Metric::score_sample(const Record& tally) const {
  const auto table = extension<tk_review>(TK_REVIEW_EXTENSION);
  Json results = Json::object();
  if (table && table->score_sample != nullptr) {
    invoke(call(), table->score_sample, &tally, to_node(results));
    return results;
  }
  try {
    return summarize({tally});
  } catch (const Error& error) {
    if (error.status() == TK_CANCELLED) throw;
    return results;  // Some scores are defined only for several samples.
  }
}

Json Metric::review(const std::vector<Record>& tallies) const {
  const auto table = extension<tk_review>(TK_REVIEW_EXTENSION);
  Json findings = Json::object();
  if (table && table->review != nullptr)
    invoke(call(), table->review, pointers_to(tallies).data(), tallies.size(), to_node(findings));
  return findings;
}

Json Metric::score_files(const std::string& truth, const std::string& predictions) const {
  if (table_.score_files == nullptr) {
    throw InputError("{} cannot score files; give it a --checkpoint instead", label());
  }
  Json results = Json::object();
  invoke(call(), table_.score_files, truth.c_str(), predictions.c_str(), to_node(results));
  return results;
}

Writer::Writer(Session& session, const Json& entry, Json description, const std::string& folder)
    : Instance(session, "writer", chosen(entry, "writer")),
      table_(functions<tk_writer>(&tk_writer::write)) {
  create(entry, description, folder);
}

void Writer::write(const Record& source, const Record& prediction) {
  invoke(call(), table_.write, &source, &prediction);
}

void Writer::finish() {
  if (table_.finish != nullptr) invoke(uncancellable(call()), table_.finish);
}

Importer::Importer(Session& session, const std::string& name)
    : Instance(session, "importer", name), table_(functions<tk_importer>(&tk_importer::convert)) {
  Json description = Json::object();
  create(Json::object(), description);
}

Json Importer::convert(const Json& document) const {
  Json recipe = Json::object();
  invoke(call(), table_.convert, to_node(document), to_node(recipe));
  return recipe;
}

Planner::Planner(Session& session, const std::string& name)
    : Instance(session, "planner", name), table_(functions<tk_planner>(&tk_planner::plan)) {
  Json description = Json::object();
  create(Json::object(), description);
}

Json Planner::plan(const Json& situation, const std::vector<Record>& samples) const {
  Json plan = Json::object();
  invoke(call(), table_.plan, to_node(situation), pointers_to(samples).data(), samples.size(),
         to_node(plan));
  if (!plan.empty() && !member(plan, "plugin").is_string())
    throw Failure("{} made a plan that names no plugin", label());
  return plan;
}

}  // namespace toolkit
