#include "model/notice_collector.h"

#include "runtime/parallel.h"
#include "table/column_selection.h"

namespace pgc {

void NoticeCollector::add_skipped_rows(const FeatureTable& table, const TableStatistics& table_statistics) {
  const ColumnSelection* selection = table.get_selection();
  if (!identifier_notice_ && selection != nullptr && !selection->identifiers.empty())
    identifier_notice_ = make_identifier_notice(*selection);
  if (!table.get_columns().empty() && table.get_columns()[0].kind == ColumnKind::sparse) {
    empty_sparse_row_count_ += table_statistics.skipped_count;
    return;
  }
  incomplete_row_count_ += table_statistics.skipped_count - table_statistics.zero_norm_count;
  zero_norm_row_count_ += table_statistics.zero_norm_count;
  for (size_t c = 0; c < table_statistics.missing_counts.size(); ++c) {
    if (table_statistics.missing_counts[c] > 0)
      missing_counts_[{c, describe_column(table, c)}] += table_statistics.missing_counts[c];
  }
}

void NoticeCollector::add_unseen_categories(const Encoding& encoding, const FeatureTable& table) {
  const std::span<const uint32_t> features =
      encoding.get_active_features().subspan(encoding.active_numeric_count());
  std::vector<UnseenCategories> unseen(features.size());
  parallel_for(features.size(), 16 * table.row_count(),
               [&](size_t i) { unseen[i] = find_unseen_categories(encoding, table, features[i]); });
  for (size_t i = 0; i < features.size(); ++i) {
    if (unseen[i].row_count > 0)
      unseen_categories_[{features[i], encoding.get_features()[features[i]].name}].merge(unseen[i]);
  }
}

void NoticeCollector::add(Message message) { add_aggregated({std::move(message), 1}); }

void NoticeCollector::add_aggregated(const AggregatedNotice& incoming) {
  AggregatedNotice& aggregated = notices_by_hint_[incoming.example.hint];
  // The example is the lexicographically smallest text, so that it does not depend on the group order.
  if (aggregated.fit_count == 0 || incoming.example.text < aggregated.example.text)
    aggregated.example = incoming.example;
  aggregated.fit_count += incoming.fit_count;
}

void NoticeCollector::merge(const NoticeCollector& other) {
  if (!identifier_notice_) identifier_notice_ = other.identifier_notice_;
  fit_count_ += other.fit_count_;
  incomplete_row_count_ += other.incomplete_row_count_;
  zero_norm_row_count_ += other.zero_norm_row_count_;
  empty_sparse_row_count_ += other.empty_sparse_row_count_;
  for (const auto& [column, row_count] : other.missing_counts_) missing_counts_[column] += row_count;
  for (const auto& [feature, unseen] : other.unseen_categories_) unseen_categories_[feature].merge(unseen);
  for (const auto& [hint, aggregated] : other.notices_by_hint_) add_aggregated(aggregated);
}

std::vector<Message> NoticeCollector::build_notices() const {
  std::vector<Message> notices;
  if (identifier_notice_) notices.push_back(*identifier_notice_);
  if (incomplete_row_count_ > 0) {
    std::vector<std::string> columns;
    for (const auto& [column, row_count] : missing_counts_) {
      columns.push_back(missing_counts_.size() == 1 ? column.second
                                                    : concat(column.second, " (", row_count, ")"));
    }
    notices.push_back({concat("skipped ", format_count(incomplete_row_count_, "row"),
                              " with missing values in ", join_items(columns)),
                       "Use missing => 'mean' to impute NULL, NaN and infinite values.",
                       "The cluster of a skipped row is NULL."});
  }
  if (zero_norm_row_count_ > 0) {
    notices.push_back(
        {concat("skipped ", format_count(zero_norm_row_count_, "row"), " for which the metric is undefined"),
         {},
         "Cosine distance is undefined for a zero vector, and correlation distance for a constant vector. "
         "The cluster of a skipped row is NULL."});
  }
  if (empty_sparse_row_count_ > 0) {
    notices.push_back({concat("skipped ", format_count(empty_sparse_row_count_, "row"),
                              " whose sparse feature is NULL or has no known term"),
                       {},
                       "The cluster of a skipped row is NULL."});
  }
  if (!unseen_categories_.empty()) {
    std::vector<std::string> features;
    for (const auto& [feature, unseen] : unseen_categories_) {
      const std::string example = unseen.format_example();
      features.push_back(concat(format_quoted(feature.second), " (", format_count(unseen.row_count, "row"),
                                ", such as ", example.empty() ? "NULL" : example, ")"));
    }
    notices.push_back({concat("found categories that the model was not fitted on in ", join_items(features)),
                       "Correct the values or refit the model. Use cluster.drift to compare all features.",
                       "An unseen category differs equally from every known one."});
  }
  for (const auto& [hint, aggregated] : notices_by_hint_) {
    Message& notice = notices.emplace_back(aggregated.example);
    if (fit_count_ > 1)
      notice.detail = concat("This applies to ", aggregated.fit_count, " of ", fit_count_, " groups.");
  }
  return notices;
}

}  // namespace pgc
