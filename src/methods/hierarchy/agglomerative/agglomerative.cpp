// cluster.agglomerative: agglomerative hierarchical clustering. `linkage` selects the distance between
// clusters. `beta` is the parameter of flexible linkage (Lance and Williams, 1967), and `gini_threshold` that
// of Genie.
#include "methods/capabilities/spanning_tree_linkage.h"
#include "methods/hierarchy/agglomerative/linkage.h"
#include "methods/hierarchy/hierarchical.h"
#include "methods/neighbor_options.h"
#include "methods/registry.h"
#include "runtime/limits.h"

namespace pgc::hierarchy {
namespace {

constexpr double kDefaultBeta = -0.25;
constexpr std::initializer_list<Metric> kCentroidMetrics{Metric::euclidean, Metric::mahalanobis,
                                                         Metric::precomputed};

bool supports_centroids(const PreprocessingOptions& options) {
  return std::ranges::contains(kCentroidMetrics, options.metric) ||
         (options.metric == Metric::minkowski && options.p == 2);
}

class Agglomerative : public HierarchicalMethod {
 public:
  explicit Agglomerative(OptionReader& options)
      : HierarchicalMethod(options),
        linkage_(options.read_enum<Linkage>(
            "linkage", kLinkageNames,
            supports_centroids(preprocessing_options_) ? Linkage::ward : Linkage::average)),
        name_(concat("linkage '", get_enum_name(linkage_, kLinkageNames), "'")),
        search_(read_neighbor_search(options)),
        missing_distance_(options.read_number("missing_distance", 0, limits::kMaxMagnitude)) {
    if (const auto beta = options.find_option("beta")) {
      beta_ = beta->get_number();
      if (!(beta_ >= -1 && beta_ < 1)) beta->throw_invalid("at least -1 and less than 1");
    }
    if (linkage_ == Linkage::flexible) {
      options.store_option("beta", beta_);
    } else if (beta_ != kDefaultBeta) {
      throw_unused_option("beta", "flexible");
    }
    if (const auto threshold = options.find_option("gini_threshold"))
      gini_threshold_ = threshold->get_number(0, 1);
    if (linkage_ == Linkage::genie) {
      options.store_option("gini_threshold", gini_threshold_);
    } else if (gini_threshold_ != kDefaultGiniThreshold) {
      throw_unused_option("gini_threshold", "genie");
    }
    if (search_ == NeighborSearch::approximate && !uses_spanning_tree()) {
      throw Error(ErrorCode::invalid_parameter,
                  "neighbor_search 'approximate' requires linkage 'single' or 'genie'",
                  "Specify one of these linkages, or omit \"neighbor_search\".");
    }
    if (missing_distance_ && linkage_ != Linkage::average) throw_unused_option("missing_distance", "average");
    if (missing_distance_ && preprocessing_options_.metric != Metric::precomputed) {
      throw Error(ErrorCode::invalid_parameter, "\"missing_distance\" requires metric 'precomputed'",
                  "Specify metric => 'precomputed', or omit \"missing_distance\".");
    }
    if (is_centroid_linkage(linkage_) && !supports_centroids(preprocessing_options_))
      require_metric(name_, kCentroidMetrics);
  }

 private:
  [[noreturn]] static void throw_unused_option(std::string_view option, std::string_view linkage) {
    throw Error(ErrorCode::invalid_parameter, concat("\"", option, "\" requires linkage '", linkage, "'"),
                concat("Specify linkage => '", linkage, "', or omit \"", option, "\"."));
  }

  bool uses_spanning_tree() const { return linkage_ == Linkage::single || linkage_ == Linkage::genie; }

  bool is_sparse_average(InputView points) const {
    if (linkage_ != Linkage::average || !points.is_precomputed()) return false;
    const SparseDistanceMatrix& matrix = *points.get_precomputed().distance_matrix;
    return matrix.neighbors.size() < matrix.get_item_count() * (matrix.get_item_count() - 1);
  }

  bool can_use_centroid_search(InputView points) const {
    return is_centroid_linkage(linkage_) && !points.is_precomputed() &&
           can_search_centroids(points.get_dense());
  }

  size_t estimate_build_bytes(InputView points) const override {
    if (uses_spanning_tree()) return estimate_spanning_tree_bytes(points, search_) + 16 * points.size();
    if (is_sparse_average(points)) return estimate_sparse_average_bytes(points.get_precomputed());
    if (can_use_centroid_search(points)) return estimate_centroid_linkage_bytes(points.get_dense());
    // compute_hierarchy() checks the memory for the flexible matrix itself, so that its error can name the
    // other linkages.
    return linkage_ == Linkage::flexible ? 0 : estimate_lance_williams_bytes(points, linkage_);
  }

  Hierarchy compute_hierarchy(InputView points, SplitLimit /*limit*/) const override {
    if (uses_spanning_tree()) {
      const SpanningTree spanning_tree = compute_minimum_spanning_tree(points, 0, search_);
      return {
          .tree = build_genie_tree(points, spanning_tree, linkage_ == Linkage::genie ? gini_threshold_ : 1),
          .is_approximate = spanning_tree.is_approximate};
    }
    if (is_sparse_average(points)) return {run_sparse_average(points.get_precomputed(), missing_distance_)};
    if (can_use_centroid_search(points)) return {run_centroid_linkage(points.get_dense(), linkage_)};
    points.require_all_distances(concat("L", name_.substr(1)));
    if (linkage_ == Linkage::flexible) {
      budget::require_available(
          estimate_lance_williams_bytes(points, linkage_),
          concat("Linkage 'flexible' stores the distance matrix of ", points.size(),
                 " distinct rows. Linkages 'ward', 'single', 'average', 'complete', 'weighted', "
                 "'centroid' and 'median' do not require a distance matrix."));
    }
    return {run_lance_williams(points, linkage_, beta_)};
  }

  Linkage linkage_;
  std::string name_;
  NeighborSearch search_;
  std::optional<double> missing_distance_;
  double beta_ = kDefaultBeta;
  double gini_threshold_ = kDefaultGiniThreshold;
};

const MethodRegistration kAgglomerativeRegistration("agglomerative", create_method<Agglomerative>);

}  // namespace
}  // namespace pgc::hierarchy
