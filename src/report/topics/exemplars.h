// A cluster's exemplars: its rows that are nearest to its center.
#pragma once

#include <compare>
#include <string>

#include "model/scoring.h"
#include "report/topics/top_items.h"

namespace pgc::report {

// Ordered by its members in sequence.
struct Exemplar {
  // Infinite if undefined.
  double distance = 0;
  bool is_key_null = true;
  // The key is one of these two.
  int64_t integer_key = 0;
  std::string text_key = {};
  // The beginning of the row's text.
  std::string excerpt = {};

  auto operator<=>(const Exemplar&) const = default;
  size_t get_heap_bytes() const { return text_key.size() + excerpt.size(); }
};
using Exemplars = TopItems<Exemplar>;

// The distance from each row to the center of its cluster. For a method that predicts from its training rows,
// Assignment::distance may instead be the distance to the nearest of those, which is 0 for most rows.
class CenterDistances {
 public:
  // `model` must outlive this object.
  explicit CenterDistances(const Model& model);

  // The OutputLevel of the assignments that compute_distances() requires.
  OutputLevel get_output_level() const { return centers_ ? OutputLevel::cluster : OutputLevel::distance; }
  // Infinite for a row that is in no cluster.
  Buffer<double> compute_distances(const FeatureTable& table, const Assignments& assignments) const;

 private:
  const Model& model_;
  std::optional<Matrix> centers_;
};

// The index in Model::get_clusters() of the cluster that has this `number`.
inline size_t get_cluster_index(const Model& model, int32_t number) {
  return model.find_cluster(number) - model.get_clusters().data();
}

}  // namespace pgc::report
