// DBSCAN and HDBSCAN against reference implementations written from their definitions.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "methods/density/cluster_selection.h"
#include "methods/density/dbscan_search.h"
#include "methods/density/k_distances.h"
#include "point_generators.h"
#include "runtime/execution_context.h"
#include "support.h"

namespace pgc::test {
namespace {

using Members = std::vector<size_t>;

// Numbers the clusters in the order in which they first appear.
template <class Labels>
std::vector<int32_t> canonicalize_labels(const Labels& labels, int32_t noise = kNoise) {
  std::map<int32_t, int32_t> numbers{{noise, kNoise}};
  std::vector<int32_t> result;
  for (const int32_t label : labels)
    result.push_back(numbers.emplace(label, numbers.size() - 1).first->second);
  return result;
}

template <class Linked>
std::vector<Members> find_connected_components(Members remaining, const Linked& is_linked) {
  std::vector<Members> parts;
  while (!remaining.empty()) {
    Members& part = parts.emplace_back(1, remaining.back());
    remaining.pop_back();
    for (size_t i = 0; i < part.size(); ++i) {
      const auto joining = std::partition(remaining.begin(), remaining.end(),
                                          [&](size_t other) { return !is_linked(part[i], other); });
      part.insert(part.end(), joining, remaining.end());
      remaining.erase(joining, remaining.end());
    }
  }
  return parts;
}

Matrix compute_all_distances(InputView points) {
  Matrix distances(points.size(), points.size());
  for (size_t a = 0; a < points.size(); ++a) {
    for (size_t b = 0; b <= a; ++b)
      distances[a][b] = distances[b][a] = points.compute_reduced_distance(a, points, b);
  }
  return distances;
}

density::DbscanResult run_reference_dbscan(InputView points, double eps, double min_points) {
  const size_t count = points.size();
  const Matrix distances = compute_all_distances(points);
  const auto is_neighbor = [&](size_t a, size_t b) {
    return points.space.to_distance(distances[a][b]) <= eps;
  };
  density::DbscanResult result{0, Buffer<int32_t>(count, kNoise), Buffer<bool>(count, false),
                               Buffer<double>(count, NAN)};
  Members cores;
  for (size_t a = 0; a < count; ++a) {
    double weight = 0;
    for (size_t b = 0; b < count; ++b) weight += is_neighbor(a, b) ? points.weights[b] : 0;
    result.is_core[a] = weight >= min_points;
    if (result.is_core[a]) cores.push_back(a);
  }
  for (const Members& part : find_connected_components(cores, is_neighbor)) {
    for (const size_t core : part) result.labels[core] = static_cast<int32_t>(result.cluster_count);
    ++result.cluster_count;
  }
  for (size_t a = 0; a < count && !cores.empty(); ++a) {
    const size_t nearest = std::ranges::min(cores, {}, [&](size_t core) { return distances[a][core]; });
    if (!is_neighbor(a, nearest)) continue;
    result.labels[a] = result.labels[nearest];
    result.distances[a] = points.space.to_distance(distances[a][nearest]);
  }
  return result;
}

bool is_equal_or_both_nan(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// Some row's distance to its min_points-th neighbor, so that there is a tie at exactly eps.
double choose_tied_eps(InputView points, double min_points, SplitMix64& random) {
  const double distance =
      compute_reference_core_distances(points, std::max(2.0, min_points))[random.next_below(points.size())];
  return distance > 0 && std::isfinite(distance) ? points.space.to_distance(distance) : 0.5;
}

RC_GTEST_PROP(Dbscan, MatchesReferenceInEveryNorm, ()) {
  SplitMix64 random(generate_seed());
  const Input input = generate_points(random.next_uint64(), 700);
  const InputView points = input;
  const auto min_points = static_cast<double>(1 + random.next_below(random.next_below(4) == 0 ? 80 : 8));
  const double eps = choose_tied_eps(points, min_points, random);
  const density::DbscanResult expected = run_reference_dbscan(points, eps, min_points);
  const ExecutionContext context(2);
  for_each_vector_target([&] {
    const auto actual = density::run_dbscan(points, points.space.to_reduced_radius(eps), min_points);
    RC_ASSERT(actual.cluster_count == expected.cluster_count);
    RC_ASSERT(std::ranges::equal(actual.is_core, expected.is_core));
    RC_ASSERT(canonicalize_labels(actual.labels) == canonicalize_labels(expected.labels));
    RC_ASSERT(std::ranges::equal(actual.distances, expected.distances, is_equal_or_both_nan));
  });
}

TEST(Dbscan, MatchesReferenceInDeepTree) {
  const Points points = make_points(make_blobs(3000, 2, 9, 3));
  const ExecutionContext context(2);
  for (const double eps : {0.08, 0.25, 2.0}) {
    const auto actual = density::run_dbscan(points, points.space.to_reduced_radius(eps), 4);
    EXPECT_EQ(canonicalize_labels(actual.labels),
              canonicalize_labels(run_reference_dbscan(points, eps, 4).labels));
  }
}

// From rows to a stored model and back, with repeated rows.
RC_GTEST_PROP(Dbscan, TakesEveryMetricAndPredictsItsOwnRows, ()) {
  SplitMix64 random(generate_seed());
  const auto metric = static_cast<Metric>(random.next_below(kMetricNames.size() - 1));
  const size_t max_dims =
      metric == Metric::minkowski || metric == Metric::mahalanobis || random.next_below(2) == 0 ? 6 : 100;
  const size_t min_dims = metric == Metric::correlation ? 2 : 1;
  const size_t dims = metric == Metric::haversine ? 2 : min_dims + random.next_below(max_dims);
  Matrix rows = make_blobs(150, dims, 3, random.next_uint64(), 0.5);
  for (double& value : rows.get_values())
    value = metric == Metric::jaccard ? value > 0 : std::fmod(value, 90);
  for (size_t row = 0; row < rows.row_count(); ++row) rows[row][0] += metric == Metric::jaccard ? 0 : 0.25;
  for (size_t row = 100; row < rows.row_count(); ++row) rows.set_row(row, rows[random.next_below(100)]);
  const FeatureTable table = make_table(rows);
  const auto options = [&](double eps) {
    Json method = Json::make_object();
    method.set("method", "dbscan").set("eps", eps).set("min_points", 4).set("scale", "none");
    method.set("metric", get_enum_name(metric, kMetricNames));
    if (metric == Metric::minkowski) method.set("p", 3);
    const Buffer<char> text = method.serialize();
    return std::string(text.begin(), text.end());
  };

  const PipelineResult first = run_clustering(table, options(1));
  const Encoding& encoding = first.model->get_encoding();
  Points points(encoding.get_space());
  Buffer<double> point(std::max(dims, encoding.dims()));
  for (size_t row = 0; row < rows.row_count(); ++row) {
    encoding.encode(rows[row], point.data());
    points.add_point(point.data(), 1);
  }
  const double eps = choose_tied_eps(points, 4, random);
  // A distance within rounding error of eps is within it.
  const density::DbscanResult expected = run_reference_dbscan(points, eps * (1 + 1e-13), 4);

  const PipelineResult actual = run_clustering(table, options(eps));
  NoticeCollector notices;
  // Only a fit without assignments stores the rows.
  const PipelineResult stored =
      fit_predict(table, parse_method_spec(options(eps)), OutputLevel::none, notices);
  const Model loaded = Model::load(Json::parse(serialize_model(*stored.model)).get_view());
  const Assignments predicted = score_table(loaded, table, OutputLevel::memberships, notices);
  RC_ASSERT(loaded.get_clusters().size() == expected.cluster_count);
  RC_ASSERT(get_cluster_numbers(predicted) == get_cluster_numbers(actual.assignments));
  for (size_t row = 0; row < rows.row_count(); ++row) {
    for (const Assignment& assignment : {actual.assignments[row], predicted[row]}) {
      RC_ASSERT(assignment.is_core == expected.is_core[row]);
      RC_ASSERT(is_equal_or_both_nan(assignment.distance, expected.distances[row]));
    }
  }
}

// Top-down HDBSCAN on the complete mutual reachability graph.
class ReferenceHdbscan {
 public:
  ReferenceHdbscan(InputView points, double min_points, double min_size)
      : points_(points), min_size_(min_size), distances_(compute_all_distances(points)) {
    const Buffer<double> cores = compute_reference_core_distances(points, min_points);
    Members all;
    for (size_t a = 0; a < points.size(); ++a) {
      all.push_back(a);
      for (size_t b = 0; b < points.size(); ++b)
        distances_[a][b] = std::max({distances_[a][b], cores[a], cores[b]});
    }
    const auto values = distances_.get_values();
    levels_.insert(values.begin(), values.end());
    clusters = select_clusters(all, INFINITY, false).second;
  }

  std::vector<Members> clusters;

 private:
  double sum_weights(const Members& members) const {
    double weight = 0;
    for (const size_t member : members) weight += points_.weights[member];
    return weight;
  }

  std::pair<double, std::vector<Members>> select_clusters(const Members& members, double birth,
                                                          bool is_selectable) const {
    const auto density = [&](double level) { return 1 / points_.space.to_distance(level); };
    double stability = 0;
    std::vector<Members> parts{members};
    auto level = levels_.lower_bound(is_selectable ? std::nextafter(birth, 0) : birth);
    for (; level != levels_.end() && parts.size() == 1; ++level) {
      const double before = sum_weights(parts[0]);
      parts =
          find_connected_components(parts[0], [&](size_t a, size_t b) { return distances_[a][b] < *level; });
      std::erase_if(parts, [&](const Members& part) {
        return sum_weights(part) < min_size_ || distances_[part[0]][part[0]] >= *level;
      });
      const double leaving = before - (parts.size() == 1 ? sum_weights(parts[0]) : 0);
      if (leaving > 0) stability += leaving * (density(*level) - density(birth));
    }
    std::pair<double, std::vector<Members>> children;
    for (const Members& part : parts) {
      const auto [sum, chosen] = select_clusters(part, *std::prev(level), true);
      children.first += sum;
      children.second.insert(children.second.end(), chosen.begin(), chosen.end());
    }
    return is_selectable && stability >= children.first ? std::pair(stability, std::vector<Members>{members})
                                                        : children;
  }

  InputView points_;
  double min_size_;
  Matrix distances_;
  std::set<double, std::greater<>> levels_;
};

RC_GTEST_PROP(Hdbscan, MatchesReference, ()) {
  SplitMix64 random(generate_seed());
  const Input input = generate_points(random.next_uint64(), 70);
  const InputView points = input;
  const auto min_points = static_cast<double>(1 + random.next_below(6));
  const auto min_size = static_cast<double>(2 + random.next_below(5));
  const SpanningTree tree = compute_minimum_spanning_tree(points, min_points);
  const density::HdbscanResult actual =
      density::select_clusters(points, density::build_condensed_tree(points, tree, min_size));
  const std::vector<Members> expected = ReferenceHdbscan(points, min_points, min_size).clusters;

  RC_ASSERT(actual.birth_distances.size() == expected.size());
  std::set<int32_t> labels;
  std::set<size_t> clustered;
  for (const Members& members : expected) {
    RC_ASSERT(actual.labels[members[0]] != kNoise && labels.insert(actual.labels[members[0]]).second);
    for (const size_t member : members) RC_ASSERT(actual.labels[member] == actual.labels[members[0]]);
    clustered.insert(members.begin(), members.end());
  }
  // Any other point of a cluster is a border point: it parts from it at the same distance at which the
  // cluster appears.
  const Buffer<double>& cores = tree.core_distances;
  for (size_t point = 0; point < points.size(); ++point) {
    if (actual.labels[point] == kNoise || clustered.contains(point)) continue;
    const double birth_distance = actual.birth_distances[actual.labels[point]];
    RC_ASSERT(cores[point] <= birth_distance);
    RC_ASSERT(std::ranges::any_of(clustered, [&](size_t member) {
      return actual.labels[member] == actual.labels[point] && cores[member] < birth_distance;
    }));
  }
}

TEST(Density, IsIndependentOfRowOrderAndThreads) {
  const Matrix rows = make_blobs(20'000, 3, 8, 5, 0.125);
  const FeatureTable table = make_table(rows);
  const FeatureTable shuffled = make_table(permute_rows(rows, make_permutation(rows.row_count(), 1)));
  for (const char* options : {R"({"method": "dbscan"})", R"({"method": "hdbscan", "min_cluster_size": 12})"})
    EXPECT_EQ(serialize_model(*run_clustering(table, options, 1).model),
              serialize_model(*run_clustering(shuffled, options, 3).model));
}

TEST(KDistances, SampledKneeMatchesFullCurve) {
  Points points = make_points(make_blobs(90'000, 3, 3, 1));
  for (size_t i = 0; i < points.size(); i += 50) points.weights[i] = 9;
  for (const double min_points : {5, 100}) {
    const KDistances curve = density::compute_k_distances(points, min_points);
    EXPECT_EQ(density::estimate_knee(points, min_points), curve.knee);
    // On the complete curve it lies nearly as far below the line as any point does.
    const double total = std::accumulate(curve.weights.begin(), curve.weights.end(), 0.0);
    double cumulative_weight = 0;
    double top = 0;
    for (size_t i = 0; i < points.size() && (cumulative_weight += curve.weights[i]) <= 0.99 * total; ++i)
      top = std::min(3 * curve.distances[i], curve.distances.back());
    double max_depth = 0;
    double at_knee = 0;
    cumulative_weight = 0;
    for (size_t i = 0; i < points.size(); ++i) {
      cumulative_weight += curve.weights[i];
      const double depth =
          cumulative_weight / total - (curve.distances[i] - curve.distances[0]) / (top - curve.distances[0]);
      max_depth = std::max(max_depth, depth);
      if (curve.distances[i] <= curve.knee) at_knee = depth;
    }
    EXPECT_NEAR(at_knee, max_depth, 0.005);
  }
}

TEST(KDistances, KneeIgnoresAFarOutlier) {
  Matrix rows = make_blobs(2000, 2, 3, 2);
  const double knee = density::compute_k_distances(make_points(rows), 5).knee;
  rows[0][0] = 1e9;
  const KDistances curve = density::compute_k_distances(make_points(rows), 5);
  EXPECT_NEAR(curve.knee, knee, 0.25 * knee);
  EXPECT_GT(curve.knee, curve.distances[1600]);
  EXPECT_LT(curve.knee, curve.distances[1990]);
}

}  // namespace
}  // namespace pgc::test
