// The steps that `must_link` and `seed_labels` add to one run of the pipeline. Without them, each does
// nothing.
#pragma once

#include "model/linked_rows.h"
#include "pipeline/partial_labels/seed_points.h"

namespace pgc {

class PartialLabelFit {
 public:
  // Copies what it requires of `table`, whose rows preprocessing may free. `statistics` must outlive it.
  PartialLabelFit(const FeatureTable& table, const TableStatistics& statistics, NoticeCollector& notices);

  // Whether the dataset must be dense and have its row mapping.
  bool is_active() const { return has_seeds() || link_groups_; }
  bool has_seeds() const { return !seed_rows_.empty(); }

  // Replaces each group of linked rows with one point, and sets `dataset.seeds`.
  void prepare_dataset(Dataset& dataset);
  // Restores the points of the linked rows, each with the label of its group.
  void expand_links(Dataset& dataset, FitResult& fit);
  // `table` has the rows of weight 0. Each that is linked to a fitted row gets that row's cluster.
  void assign_unfitted_rows(const Model& model, const FeatureTable& table, Assignments& assignments) const;

 private:
  // A group of linked rows, or the unlinked rows of one point.
  struct Unit {
    // These three order the units pseudorandomly, like the points.
    uint32_t point;
    uint64_t member_hash;
    uint64_t link_hash;
    IndexRange row_range;
  };
  // The rows of one unit that have the same point.
  struct Member {
    uint32_t point;
    uint32_t unit;
    double weight;
  };

  double get_weight(size_t row) const { return weights_.empty() ? 1 : weights_[row]; }
  void collect_seed_rows(NoticeCollector& notices);
  void set_seed_points(Dataset& dataset) const;
  Buffer<Unit> find_units(const Dataset& dataset, Buffer<uint32_t>& rows) const;
  void collapse_links(Dataset& dataset);

  std::shared_ptr<const PartialLabels> labels_;
  const TableStatistics& statistics_;
  Buffer<double> weights_;
  // By label: its seed ID.
  Buffer<uint32_t> seed_ids_;
  // With row indices.
  Buffer<SeedEntry> seed_rows_;
  // Of the fitted rows. Empty if none is linked.
  std::optional<LinkGroups> link_groups_;
  Buffer<int32_t> group_components_;
  // These three are set between prepare_dataset() and expand_links(), if a group has several rows.
  Points original_points_;
  Buffer<Member> members_;
  Buffer<uint32_t> row_to_member_;
};

}  // namespace pgc
