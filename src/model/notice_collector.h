// Collects the notices of a statement's fits. Those of all groups are merged into one notice per hint.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/unseen_categories.h"
#include "preprocessing/table_statistics.h"
#include "runtime/error.h"

namespace pgc {

class NoticeCollector {
 public:
  void increment_fit_count() { ++fit_count_; }
  // Also reports the identifier columns that `table` omits.
  void add_skipped_rows(const FeatureTable& table, const TableStatistics& table_statistics);
  // The columns of `table` must match `encoding`.
  void add_unseen_categories(const Encoding& encoding, const FeatureTable& table);
  // Messages with the same hint are merged.
  void add(Message message);
  void merge(const NoticeCollector& other);

  std::vector<Message> build_notices() const;

 private:
  struct AggregatedNotice {
    Message example;
    size_t fit_count = 0;
  };

  void add_aggregated(const AggregatedNotice& incoming);

  std::optional<Message> identifier_notice_;
  size_t fit_count_ = 0;
  size_t incomplete_row_count_ = 0;
  size_t zero_norm_row_count_ = 0;
  size_t empty_sparse_row_count_ = 0;
  // The number of rows with a missing value, by column index and name.
  std::map<std::pair<size_t, std::string>, size_t> missing_counts_;
  // By feature index and name.
  std::map<std::pair<size_t, std::string>, UnseenCategories> unseen_categories_;
  std::map<std::string, AggregatedNotice> notices_by_hint_;
};

}  // namespace pgc
