#include "model/model_diff.h"

#include "model/feature_mapping.h"
#include "runtime/sort.h"

namespace pgc {

Buffer<ClusterChange> diff_models(const Model& older, const Model& newer) {
  const FeatureMapping from_older(older.get_encoding(), newer.get_encoding());
  const FeatureMapping from_newer(newer.get_encoding(), newer.get_encoding());
  const SharedFeatureSpace shared_space(newer.get_encoding(), from_older);
  Buffer<ClusterChange> changes;
  for_each_index({0, newer.get_clusters().size()}, 1024 + 128 * newer.get_encoding().get_features().size(),
                 [&](size_t c) {
                   const Cluster& after = newer.get_clusters()[c];
                   changes.push_back({older.find_cluster(after.number), &after});
                   ClusterChange& change = changes.back();
                   if (change.before == nullptr || !from_older.has_shared_features()) return;
                   const Buffer<double> old_center =
                       shared_space.encode_row(from_older.map_center(*change.before));
                   const Buffer<double> new_center = shared_space.encode_row(from_newer.map_center(after));
                   change.drift = shared_space.compute_distance(old_center.data(), new_center.data());
                   double max_difference = 0;
                   for (size_t dim = 0; dim < shared_space.dims(); ++dim) {
                     const double difference =
                         shared_space.compute_difference(old_center.data(), new_center.data(), dim);
                     if (difference > max_difference) change.feature = &shared_space.get_feature(dim);
                     max_difference = std::max(max_difference, difference);
                   }
                 });
  for_each_index({0, older.get_clusters().size()}, 128, [&](size_t c) {
    if (newer.find_cluster(older.get_clusters()[c].number) == nullptr)
      changes.push_back({&older.get_clusters()[c]});
  });
  const auto get_number = [](const ClusterChange& change) {
    return (change.after != nullptr ? change.after : change.before)->number;
  };
  sort_by(changes, 16,
          [&](const ClusterChange& a, const ClusterChange& b) { return get_number(a) < get_number(b); });
  return changes;
}

}  // namespace pgc
