#include "pg/input/label_column.h"

#include <charconv>

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "runtime/limits.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::pg {
namespace {

// Empty unless `text` is the canonical form of an integer, so that different labels have different numbers.
std::optional<int32_t> parse_cluster_number(const std::string& text) {
  int32_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return concat(number) == text ? std::optional(number) : std::nullopt;
}

}  // namespace

LabelColumn::LabelColumn(const Attribute& column, SourceReader& reader)
    : name_(column.name),
      is_boolean_(call_postgres([&] { return getBaseType(column.type); }) == BOOLOID),
      argument_(column),
      row_text_(column, TEXTOID) {
  reader.add_consumer({&column, 1},
                      [this](const Datum* value, const bool* is_null) { add_row({*value, *is_null}); });
}

void LabelColumn::add_row(NullableDatum label) {
  row_codes_.push_back(argument_.get_label_code(label));
  if (label.isnull) return;
  row_text_.clear();
  row_text_.add_key(label.value, false);
  const std::string_view text = row_text_.get_text(0);
  const uint32_t id = label_ids_.add(row_codes_.back());
  if (id == texts_.size()) {
    texts_memory_.add_bytes(2 * sizeof(std::string) + text.size());
    texts_.emplace_back(text);
    row_counts_.push_back(0);
  } else if (text < texts_[id]) {
    texts_[id] = text;
  }
  ++row_counts_[id];
}

std::string LabelColumn::format_label(LabelCode code) const {
  return convert_to_utf8(texts_[label_ids_.find(code)].c_str());
}

report::RowLabeling LabelColumn::make_labeling() const {
  if (texts_.size() > limits::kMaxClusters) {
    throw Error(ErrorCode::limit_exceeded,
                concat("label column ", format_quoted(name_), " has ", texts_.size(),
                       " distinct values, but the maximum is ", limits::kMaxClusters),
                "Specify the column that holds each row's cluster, not its key.");
  }
  Buffer<int32_t> numbers;
  for_each_index({0, texts_.size()}, 256, [&](size_t id) {
    if (const std::optional<int32_t> number = parse_cluster_number(texts_[id])) numbers.push_back(*number);
  });
  const bool has_numbers = numbers.size() == texts_.size();
  Buffer<uint32_t> sorted_ids = make_index_range(texts_.size());
  sort_by(sorted_ids, 64, [&](uint32_t a, uint32_t b) {
    return has_numbers ? numbers[a] < numbers[b]
                       : std::tie(row_counts_[b], texts_[a]) < std::tie(row_counts_[a], texts_[b]);
  });

  report::RowLabeling labeling{Buffer<int32_t>(row_codes_.size()), {}, texts_memory_};
  Buffer<int32_t> cluster_indices(texts_.size());
  for_each_index({0, sorted_ids.size()}, 256, [&](size_t index) {
    const uint32_t id = sorted_ids[index];
    cluster_indices[id] = static_cast<int32_t>(index);
    if (has_numbers) return labeling.clusters.push_back({numbers[id], std::nullopt});
    labeling.clusters.push_back({cluster_indices[id] + 1, !is_boolean_
                                                              ? format_label(label_ids_.get_keys()[id])
                                                          : texts_[id] == "t" ? "true"
                                                                              : "false"});
  });
  for_each_index({0, row_codes_.size()}, 16, [&](size_t row) {
    labeling.row_labels[row] = row_codes_[row] == kNoLabel
                                   ? report::RowLabeling::kNoCluster
                                   : cluster_indices[label_ids_.find(row_codes_[row])];
  });
  return labeling;
}

}  // namespace pgc::pg
