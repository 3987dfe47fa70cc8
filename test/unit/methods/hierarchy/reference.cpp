#include "methods/hierarchy/reference.h"

#include <cmath>
#include <numeric>

#include "pipeline/precomputed.h"
#include "runtime/execution_context.h"

namespace pgc::hierarchy {
namespace {

using Rows = std::vector<size_t>;

Dataset make_precomputed_dataset(const DistanceRows& distances, const PreprocessingOptions& preprocessing) {
  Buffer<DistanceEntry> precomputed_input;
  for (uint32_t a = 0; a < distances.size(); ++a) {
    for (uint32_t b = 0; b < a; ++b) precomputed_input.push_back({a, b, distances[a][b]});
  }
  auto pairs = std::make_shared<SparseDistanceMatrix>();
  pairs->assign(distances.size(), precomputed_input);
  return make_precomputed_dataset(pairs, preprocessing);
}

// From a cluster x to the union of a and b.
double apply_lance_williams(std::string_view linkage, double beta, double xa, double xb, double ab, double x,
                            double a, double b) {
  if (linkage == "single") return std::min(xa, xb);
  if (linkage == "complete") return std::max(xa, xb);
  if (linkage == "average") return (a * xa + b * xb) / (a + b);
  if (linkage == "weighted") return (xa + xb) / 2;
  if (linkage == "flexible") return (1 - beta) / 2 * (xa + xb) + beta * ab;
  if (linkage == "median") return std::sqrt(xa * xa / 2 + xb * xb / 2 - ab * ab / 4);
  if (linkage == "centroid")
    return std::sqrt((a * xa * xa + b * xb * xb - a * b * ab * ab / (a + b)) / (a + b));
  return std::sqrt(((x + a) * xa * xa + (x + b) * xb * xb - x * ab * ab) / (x + a + b));
}

bool is_near(double a, double b) { return std::abs(a - b) <= 1e-9 * (std::abs(b) + 1e-3); }

double compute_mean_distance(const DistanceRows& distances, size_t row, const Rows& others) {
  double sum = 0;
  for (const size_t other : others) sum += distances[row][other];
  return sum / static_cast<double>(others.size() - std::ranges::count(others, row));
}

Rows find_splinter_group(const DistanceRows& distances, Rows rest) {
  Rows splinter;
  while (rest.size() > 1) {
    const auto compute_gain = [&](size_t row) {
      return compute_mean_distance(distances, row, rest) -
             (splinter.empty() ? 0 : compute_mean_distance(distances, row, splinter));
    };
    const auto best = std::ranges::max_element(rest, {}, compute_gain);
    if (compute_gain(*best) <= 0) break;
    splinter.push_back(*best);
    rest.erase(best);
  }
  return splinter;
}

}  // namespace

BuiltTree build_test_tree(const Matrix& rows, const std::string& options, bool as_pairs) {
  const ExecutionContext context(2);
  const auto spec = test::parse_method_spec(concat("{", options, "}"));
  const PreprocessingOptions& preprocessing = spec->get_preprocessing_options();
  const FeatureTable table = test::make_table(rows);
  Dataset dataset = preprocess_table(
      table, TableStatistics(table, preprocessing.missing, preprocessing.metric), preprocessing, true);
  BuiltTree built_tree;
  for (const uint32_t a : dataset.row_to_point) {
    built_tree.distances.emplace_back();
    for (const uint32_t b : dataset.row_to_point)
      built_tree.distances.back().push_back(dataset.input.get_dense().space.compute_distance(
          dataset.input.get_dense()[a], dataset.input.get_dense()[b]));
  }
  if (as_pairs) {
    PreprocessingOptions precomputed_input;
    precomputed_input.metric = Metric::precomputed;
    dataset = make_precomputed_dataset(built_tree.distances, precomputed_input);
  }
  built_tree.hierarchy = spec->get_method().get_hierarchy_builder()->build_tree(dataset.input, {});
  built_tree.merges = expand_merges_to_rows(built_tree.hierarchy->tree, dataset.row_to_point,
                                            Buffer<double>(rows.row_count(), 1.0),
                                            [](size_t a, size_t b) { return a <=> b; });
  return built_tree;
}

std::vector<std::array<Rows, 2>> collect_merge_children(const Buffer<RowMerge>& merges) {
  std::vector<std::array<Rows, 2>> children_by_merge(merges.size());
  for (size_t step = 0; step < merges.size(); ++step) {
    for (const size_t s : {0, 1}) {
      const auto [index, is_row] = merges[step].children[s];
      Rows& rows = children_by_merge[step][s] = is_row ? Rows{index} : children_by_merge[index][0];
      if (!is_row)
        rows.insert(rows.end(), children_by_merge[index][1].begin(), children_by_merge[index][1].end());
    }
  }
  return children_by_merge;
}

std::string find_merge_error(const BuiltTree& built_tree, std::string_view linkage, double beta) {
  DistanceRows d = built_tree.distances;
  if (built_tree.merges.size() + 1 != d.size()) return "the tree is incomplete";
  Rows active(d.size());
  std::iota(active.begin(), active.end(), 0);
  std::vector<double> sizes(d.size(), 1);
  const auto children_by_merge = collect_merge_children(built_tree.merges);
  for (size_t step = 0; step < children_by_merge.size(); ++step) {
    const size_t a = children_by_merge[step][0][0];
    const size_t b = children_by_merge[step][1][0];
    double min_distance = d[a][b];
    for (size_t i = 0; i < active.size(); ++i) {
      for (size_t j = 0; j < i; ++j) min_distance = std::min(min_distance, d[active[i]][active[j]]);
    }
    if (!is_near(built_tree.merges[step].height, d[a][b]) || !is_near(min_distance, d[a][b]))
      return concat("step ", step, " is at ", built_tree.merges[step].height, ", not ", d[a][b], " or ",
                    min_distance);
    if (std::erase(active, b) != 1) return concat("step ", step, " takes a closed cluster");
    for (const size_t x : active) {
      if (x != a)
        d[x][a] = d[a][x] =
            apply_lance_williams(linkage, beta, d[x][a], d[x][b], d[a][b], sizes[x], sizes[a], sizes[b]);
    }
    sizes[a] += sizes[b];
  }
  return "";
}

std::string find_split_error(const BuiltTree& built_tree) {
  const auto children_by_merge = collect_merge_children(built_tree.merges);
  for (size_t step = 0; step < children_by_merge.size(); ++step) {
    Rows all = children_by_merge[step][0];
    all.insert(all.end(), children_by_merge[step][1].begin(), children_by_merge[step][1].end());
    double diameter = 0;
    for (const size_t a : all) {
      for (const size_t b : all) diameter = std::max(diameter, built_tree.distances[a][b]);
    }
    if (!is_near(built_tree.merges[step].height, diameter))
      return concat("step ", step, " is not at its diameter");
    if (step > 0 && built_tree.merges[step].height < built_tree.merges[step - 1].height)
      return concat("step ", step, " is late");
    const Rows splinter = find_splinter_group(built_tree.distances, all);
    if (!std::ranges::is_permutation(splinter, children_by_merge[step][0]) &&
        !std::ranges::is_permutation(splinter, children_by_merge[step][1]))
      return concat("step ", step, " has the wrong halves");
  }
  return "";
}

double compute_reference_cophenetic_correlation(const BuiltTree& built_tree) {
  std::vector<std::pair<double, double>> pairs;
  const auto children_by_merge = collect_merge_children(built_tree.merges);
  for (size_t step = 0; step < children_by_merge.size(); ++step) {
    for (const size_t a : children_by_merge[step][0]) {
      for (const size_t b : children_by_merge[step][1])
        pairs.emplace_back(built_tree.distances[a][b], built_tree.merges[step].height);
    }
  }
  const auto mean = [&](const auto& term) {
    double sum = 0;
    for (const auto& [x, y] : pairs) sum += term(x, y);
    return sum / static_cast<double>(pairs.size());
  };
  const double mean_x = mean([](double x, double) { return x; });
  const double mean_y = mean([](double, double y) { return y; });
  return mean([&](double x, double y) { return (x - mean_x) * (y - mean_y); }) /
         std::sqrt(mean([&](double x, double) { return (x - mean_x) * (x - mean_x); }) *
                   mean([&](double, double y) { return (y - mean_y) * (y - mean_y); }));
}

}  // namespace pgc::hierarchy
