#include "pg/input/source_reader.h"

#include "pg/input/pair_columns.h"
#include "pg/input/partial_label_reader.h"
#include "pg/input/source_argument.h"
#include "runtime/limits.h"

namespace pgc::pg {
namespace {

// The columns of SourceRows other than the features.
struct RoleColumns {
  std::optional<KeyStore> keys;
  std::optional<GroupTable> groups;
  std::optional<KeyStore> labels;

  // This object must not move until `reader` has finished.
  void attach_to(SourceReader& reader, const ColumnRoles& roles, Oid key_type) {
    if (!roles.groups.empty()) {
      groups.emplace(roles.groups);
      reader.add_consumer(roles.groups,
                          [this](const Datum* values, const bool* nulls) { groups->add_row(values, nulls); });
    }
    const auto add_key_store = [&](std::optional<KeyStore>& key_store, const Attribute& column, Oid type) {
      key_store.emplace(column, type);
      reader.add_consumer({&column, 1}, [&key_store](const Datum* values, const bool* nulls) {
        key_store->add_key(*values, *nulls);
      });
    };
    if (key_type != InvalidOid) add_key_store(keys, roles.get_key(), key_type);
    if (roles.label) add_key_store(labels, *roles.label, TEXTOID);
  }
};

void reject_groups_with_model(const ColumnRoles& roles, const Encoding* encoding) {
  if (encoding != nullptr && !roles.groups.empty()) {
    throw Error(
        ErrorCode::invalid_parameter, "cannot use \"group_by\" with a model",
        "Pass a method to cluster each group, or join each group to its model and use cluster.predict.");
  }
}

}  // namespace

SourceReader::SourceReader(const Source& source, const ColumnRoles& roles, const Encoding* encoding,
                           const PreprocessingOptions* preprocessing)
    : source_(source),
      roles_(roles),
      feature_reader_(roles.make_feature_reader(encoding, preprocessing)),
      selected_(feature_reader_.get_attributes()),
      table_(feature_reader_.make_table(roles.weight.has_value())),
      is_single_fit_(encoding == nullptr && roles.groups.empty()) {
  feature_reader_.use_projected_indices();
}

void SourceReader::add_consumer(std::span<const Attribute> columns, ColumnConsumer consumer) {
  consumers_.push_back({selected_.size(), std::move(consumer)});
  selected_.insert(selected_.end(), columns.begin(), columns.end());
}

void SourceReader::add_observer(RowObserver observer) {
  consumers_.push_back({0, [this, observe = std::move(observer)](const Datum* values, const bool* nulls) {
                          observe(selected_, values, nulls);
                        }});
}

FeatureTable SourceReader::read_all() && {
  PartialLabelReader partial_labels(roles_, *this);
  scan_source();
  std::move(partial_labels).attach_to(table_);
  // Each group selects its own spellings, in FeatureTable::extract_group.
  if (roles_.groups.empty()) table_.merge_equal_texts();
  return std::move(table_);
}

void SourceReader::read_in_batches(BatchLimits batch_limits, const BatchConsumer& consume_batch) && {
  batch_limits_ = batch_limits;
  consume_batch_ = &consume_batch;
  PartialLabelReader::select_columns(roles_, *this);
  scan_source();
  consume_batch(table_);
}

void SourceReader::scan_source() {
  if (roles_.weight) {
    selected_.push_back(*roles_.weight);
    weight_type_ = roles_.get_weight_type();
  }
  scan_ ? scan_(selected_, *this) : source_.scan(selected_, *this);
}

bool SourceReader::is_batch_full() const {
  return table_.row_count() >= batch_limits_.max_row_count ||
         table_.row_count() * (table_.feature_count() * sizeof(double) + 64) >= batch_limits_.max_bytes;
}

void SourceReader::set_row_estimate(double estimate) {
  if (is_single_fit_ && consume_batch_ == nullptr) table_.set_expected_row_count(estimate);
}

void SourceReader::consume_row(const Datum* values, const bool* nulls) {
  double weight = 1;
  if (weight_type_) {
    const size_t weight_index = selected_.size() - 1;
    if (nulls[weight_index]) throw_null_weight();
    weight = weight_type_->read_double(values[weight_index], selected_[weight_index].name);
  }
  table_.add_row(weight);
  feature_reader_.read_row(values, nulls, table_);
  for (const auto& [index, consume] : consumers_) consume(values + index, nulls + index);
  if (consume_batch_ == nullptr || !is_batch_full()) return;
  (*consume_batch_)(table_);
  table_.clear();
}

Oid get_key_type(const Arguments& arguments) {
  if (arguments.find("key_type")) {
    throw Error(ErrorCode::invalid_parameter, "\"key_type\" must be a typed NULL, such as NULL::text",
                "Use named notation for the arguments after \"method\": features => '{a,b}', key => 'c'.");
  }
  return arguments.get_type("key_type");
}

BoundSource::BoundSource(const Arguments& arguments, const PreprocessingOptions* preprocessing)
    : key_type_(get_key_type(arguments)),
      source_(analyze_source(arguments)),
      roles_(source_, arguments, ColumnRoles::KeyMode::one_column, preprocessing) {
  reject_nodes(arguments);
}

SourceRows BoundSource::read_all(const Encoding* encoding, const ReadOptions& options) const {
  reject_groups_with_model(roles_, encoding);
  SourceReader reader(source_, roles_, encoding, options.preprocessing);
  if (options.observe_row) reader.add_observer(options.observe_row);
  RoleColumns columns;
  columns.attach_to(reader, roles_, key_type_);
  if (options.allows_float32) reader.allow_float32();
  FeatureTable table = std::move(reader).read_all();
  return {std::move(table), std::move(columns.keys), std::move(columns.groups), std::move(columns.labels)};
}

void BoundSource::read_in_batches(
    const Encoding* encoding, size_t extra_bytes_per_row,
    const std::function<void(const FeatureTable&, const KeyStore&)>& consume_batch) const {
  reject_groups_with_model(roles_, encoding);
  SourceReader reader(source_, roles_, encoding, nullptr);
  RoleColumns columns;
  columns.attach_to(reader, roles_, key_type_);
  const size_t batch_bytes = std::min(budget::get_statement_limit() / 8, size_t{8} << 20);
  const size_t feature_count = encoding != nullptr ? encoding->get_features().size() : limits::kMaxFeatures;
  const size_t row_bytes = extra_bytes_per_row + 64 + feature_count * sizeof(double);
  std::move(reader).read_in_batches({.max_row_count = batch_bytes / row_bytes + 1},
                                    [&](const FeatureTable& batch) {
                                      consume_batch(batch, columns.keys.value());
                                      columns.keys->clear();
                                    });
}

SourceRows read_source(const Arguments& arguments, const Encoding* encoding, const ReadOptions& options) {
  return BoundSource(arguments, options.preprocessing).read_all(encoding, options);
}

}  // namespace pgc::pg
