// Reads the rows of a source into a FeatureTable, as selected by the arguments key, features, exclude,
// group_by, label and weight.
#pragma once

#include <functional>
#include <optional>

#include "pg/bridge/arguments.h"
#include "pg/input/column_roles.h"
#include "pg/input/group_table.h"
#include "pg/input/key_store.h"

namespace pgc::pg {

// These two are called once per row, under the contract of RowConsumer::consume_row. The first receives only
// the columns that it was added with; the second receives all selected columns, the features first.
using ColumnConsumer = std::function<void(const Datum* values, const bool* nulls)>;
using RowObserver = std::function<void(std::span<const Attribute>, const Datum* values, const bool* nulls)>;

// One scan of a source. It selects the features, then the columns of each consumer, then the weight.
class SourceReader final : private Source::RowConsumer {
 public:
  // A batch ends when it reaches either limit.
  struct BatchLimits {
    size_t max_row_count = SIZE_MAX;
    // Each row counts as its features plus 64 bytes.
    size_t max_bytes = SIZE_MAX;
  };
  using BatchConsumer = std::function<void(const FeatureTable&)>;

  // `encoding` and `preprocessing` are as for ColumnRoles::make_feature_reader.
  SourceReader(const Source& source, const ColumnRoles& roles, const Encoding* encoding,
               const PreprocessingOptions* preprocessing);
  SourceReader(const SourceReader&) = delete;
  SourceReader& operator=(const SourceReader&) = delete;

  // Consumers and observers run in the order of these calls, after the row's features are read.
  void add_consumer(std::span<const Attribute> columns, ColumnConsumer consumer);
  void add_observer(RowObserver observer);
  // Replaces the scan of the source with a function that passes the same columns.
  using Scan = std::function<void(const std::vector<Attribute>& selected, Source::RowConsumer&)>;
  void set_scan(Scan scan) { scan_ = std::move(scan); }

  // See FeatureTable::allow_float32.
  void allow_float32() { table_ = feature_reader_.make_table(table_.has_weights(), true); }

  FeatureTable read_all() &&;
  // Uses constant memory. The last batch may be empty.
  void read_in_batches(BatchLimits batch_limits, const BatchConsumer& consume_batch) &&;

 private:
  struct ConsumerEntry {
    size_t first_column_index;
    ColumnConsumer consume;
  };

  void scan_source();
  bool is_batch_full() const;
  void set_row_estimate(double estimate) override;
  void consume_row(const Datum* values, const bool* nulls) override;

  const Source& source_;
  const ColumnRoles& roles_;
  FieldReader feature_reader_;
  std::vector<Attribute> selected_;
  FeatureTable table_;
  bool is_single_fit_;
  std::vector<ConsumerEntry> consumers_;
  std::optional<NumericConverter> weight_type_;
  Scan scan_;
  BatchLimits batch_limits_;
  const BatchConsumer* consume_batch_ = nullptr;
};

struct SourceRows {
  FeatureTable table;
  // Set if the SQL function has a `key_type` argument.
  std::optional<KeyStore> keys;
  // Set if `group_by` names a column.
  std::optional<GroupTable> groups;
  // As text. Set if ColumnRoles has a label.
  std::optional<KeyStore> labels;
};

struct ReadOptions {
  // For fitting: specifies the numeric columns that are categorical.
  const PreprocessingOptions* preprocessing = nullptr;
  RowObserver observe_row = {};
  // For a table that only the pipeline reads.
  bool allows_float32 = false;
};

// The type in which the SQL function returns keys; InvalidOid if it returns none.
Oid get_key_type(const Arguments& arguments);

// A source, with the column roles that the arguments of a SQL function specify.
class BoundSource {
 public:
  // `preprocessing` is as for ColumnRoles.
  explicit BoundSource(const Arguments& arguments, const PreprocessingOptions* preprocessing = nullptr);

  const Source& get_source() const { return source_; }
  const ColumnRoles& get_roles() const { return roles_; }

  // With an `encoding`, the features are those of its model.
  SourceRows read_all(const Encoding* encoding, const ReadOptions& options = {}) const;
  // Uses constant memory, of which `consume_batch` may take `extra_bytes_per_row`. Requires a `key_type`.
  void read_in_batches(const Encoding* encoding, size_t extra_bytes_per_row,
                       const std::function<void(const FeatureTable&, const KeyStore&)>& consume_batch) const;

 private:
  Oid key_type_;
  Source source_;
  ColumnRoles roles_;
};

// With an `encoding`, the features are those of its model.
SourceRows read_source(const Arguments& arguments, const Encoding* encoding, const ReadOptions& options = {});

}  // namespace pgc::pg
