// Outcomes are columns that are reported by cluster but do not determine it: the arguments "describe" and
// "totals".
#pragma once

#include <map>

#include "report/profile.h"

namespace pgc::report {

struct OutcomeRoles {
  bool is_described = false;
  bool is_summed = false;
};

// Both members are NaN for a column that is not summed.
struct ClusterTotal {
  double sum = kNaN;
  // Of the sum over all clusters and the noise. NaN if that is 0.
  double fraction = kNaN;
};

class Outcomes {
 public:
  // `table` has one feature for each of `roles`, and the rows of `labeling`. `encoding` must skip no row.
  Outcomes(const FeatureTable& table, Encoding encoding, std::vector<OutcomeRoles> roles,
           const RowLabeling& labeling);
  Outcomes(const Outcomes&) = delete;
  Outcomes& operator=(const Outcomes&) = delete;

  size_t size() const { return roles_.size(); }
  const Feature& get_column(size_t index) const { return encoding_.get_features()[index]; }
  OutcomeRoles get_roles(size_t index) const { return roles_[index]; }
  std::optional<size_t> find_column(const std::string& name) const;
  // Its features are the columns.
  const Profile& get_profile() const { return profile_; }

  // Sums are not weighted, since the weight is often the summed column itself.
  ClusterTotal get_total(size_t index, size_t cluster_index) const;
  double get_overall_sum(size_t index) const { return sums_[index].back(); }

 private:
  Encoding encoding_;
  std::vector<OutcomeRoles> roles_;
  ClusteredRows clustered_rows_;
  Profile profile_;
  std::map<std::string_view, size_t> column_indices_;
  // For each summed column: by cluster index, then over all clusters.
  std::vector<Buffer<double>> sums_;
};

// Fits the default preprocessing to describe the rows of `table`: a missing value does not exclude its row.
// The result has no features if `table` has no row of positive weight.
Encoding fit_descriptive_encoding(const FeatureTable& table, PreprocessingOptions options);

}  // namespace pgc::report
