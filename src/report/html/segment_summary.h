// The sections of the report that list the clusters: the findings, the cards and the comparison tables.
#pragma once

#include "report/html/segment_measures.h"

namespace pgc::report {

class SegmentSummary {
 public:
  // Assigns suggested names to `clustered_rows`, which is that of `profile`. The arguments must outlive this.
  SegmentSummary(ClusteredRows& clustered_rows, const Profile& profile, const ReportInput& input);

  // Sentences on the largest differences in the measures.
  std::string render_findings() const;
  std::string render_cards() const;
  // Empty if the tables would add nothing to the cards.
  std::string render_comparison() const;

  // The clusters that have a card, in order.
  Buffer<uint32_t> get_card_clusters() const;
  // Null if the cluster has no rule.
  const ClusterRule* find_rule(size_t cluster_index) const;

 private:
  // A `position` is an index into `cluster_indices_`.
  bool has_card(size_t position) const;
  std::string format_reference(size_t position) const;
  std::string describe_range(const Measure& measure) const;
  std::string describe_concentration(const Measure& measure) const;
  std::string render_card(size_t position, const ClauseWriter& writer) const;
  std::string render_traits(size_t cluster_index) const;
  std::string render_description(size_t cluster_index) const;
  std::string render_rule(const ClusterRule& rule, const ClauseWriter& writer) const;
  std::string render_table(std::span<const Measure> measures) const;

  const ClusteredRows& clustered_rows_;
  const Profile& profile_;
  const ReportInput& input_;
  bool has_vectors_;
  // The listed clusters, then the noise unless it is empty.
  Buffer<uint32_t> cluster_indices_;
  // These two count the nonempty clusters, without the noise.
  size_t cluster_count_ = 0;
  size_t listed_count_ = 0;
  // By position.
  Buffer<bool> has_suggested_name_;
  std::vector<Measure> measures_;
  std::vector<ClusterRule> rules_;
};

}  // namespace pgc::report
