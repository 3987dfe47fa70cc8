// What one run records for the next, which uses it to distinguish an abrupt change from slow drift, and a new
// segment from one that the model never had as a cluster. It contains only aggregates of rows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quality/cluster_members.h"

namespace pgc {

// The drift of a feature from the model's training distribution.
struct FeatureBaseline {
  int fault_rank = 0;
  double psi = 0;
  double mean_shift = 0;
  double unseen_share = 0;
  // The number of the model's category levels that occur in no row.
  size_t absent_level_count = 0;
};

// A separated group of rows, in the model's numeric coordinates.
struct SegmentSummary {
  Buffer<double> mean;
  double radius = 0;
  double row_fraction = 0;
};

struct RunBaseline {
  // Returns an empty baseline if `text` is empty or invalid, since any user can write it.
  static RunBaseline parse(std::string_view text);
  std::string serialize() const;

  // The target was created by version 0.1.0, and no call has changed its method since.
  bool may_have_former_defaults = true;
  // The row count when k and the scales were selected; 0 if it is unknown.
  size_t selection_row_count = 0;
  // A fault was accepted without a fit, so the next fit must estimate the scales again.
  bool requires_rescaling = false;
  // If the model was fitted on rows with an accepted fault: the last run before that fault. Otherwise 0.
  int64_t pre_fault_run = 0;
  // Indexed by feature. Empty if the model was fitted in that run.
  std::vector<FeatureBaseline> features;

  // The weight of each cluster in that run, in the order of the model.
  Buffer<double> cluster_sizes;
  // The mean loss of the model on the rows of that run.
  double mean_loss = kNaN;
  // When the model was fitted: the fraction of rows that were noise, and of spanning tree edges between
  // clusters.
  double noise_fraction = kNaN;
  double cut_fraction = kNaN;
  // The segments that existed without being clusters when k was selected. Empty if they are unknown.
  std::optional<std::vector<SegmentSummary>> known_segments;
};

}  // namespace pgc
