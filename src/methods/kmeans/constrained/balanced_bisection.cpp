#include "methods/kmeans/constrained/balanced_bisection.h"

#include "methods/kmeans/cluster_sums.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

// The numeric dimension of the largest variance, or the first category if there is none.
size_t find_widest_dimension(const Points& points, std::span<const uint32_t> members, const double* mean) {
  const size_t dims = points.space.numeric_dims;
  Buffer<double> sums(3 * dims, 0.0);
  for_each_index({0, members.size()}, 16 + dims, [&](size_t m) {
    accumulate_deviations(points[members[m]], mean, points.weights[members[m]], dims, sums.data());
  });
  const std::span<const double> squares(sums.data() + dims, dims);
  return std::ranges::max_element(squares) - squares.begin();
}

void append_balanced_centers(const Points& points, std::span<uint32_t> members, size_t k, Matrix& centers) {
  check_for_interrupts();
  ClusterSums sums(1, centers.column_count());
  for_each_index({0, members.size()}, 16 + points.dims(), [&](size_t m) {
    sums.add_point(0, points[members[m]], points.weights[members[m]], points.space);
  });
  Matrix mean(0, centers.column_count());
  add_center_from_point(points.space, points[members[0]], mean);
  sums.move_to_means(mean, points.space);
  if (k == 1) return centers.add_row(mean[0]);

  const size_t dim = find_widest_dimension(points, members, mean[0]);
  sort_by(members, 16, [&](uint32_t a, uint32_t b) {
    return std::pair(points[a][dim], a) < std::pair(points[b][dim], b);
  });
  const size_t left_k = k / 2;
  double remaining_weight = sums.get_weight(0) * static_cast<double>(left_k) / static_cast<double>(k);
  size_t left_count = 0;
  while (left_count < left_k || (remaining_weight > 0 && members.size() - left_count > k - left_k))
    remaining_weight -= points.weights[members[left_count++]];
  append_balanced_centers(points, members.first(left_count), left_k, centers);
  append_balanced_centers(points, members.subspan(left_count), k - left_k, centers);
}

}  // namespace

Matrix compute_balanced_centers(const Points& points, size_t k) {
  Matrix centers(0, get_one_hot_dims(points.space));
  Buffer<uint32_t> members = make_index_range(points.size());
  append_balanced_centers(points, members, k, centers);
  return centers;
}

}  // namespace pgc::kmeans
