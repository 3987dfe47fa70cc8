// A step displaces one center slightly, which tilts its boundaries, and selects its price by an exact line
// search. The violation of each cluster has a penalty that grows while no step reduces it (Morris's breakout
// method, 1993), so an excess passes through full clusters until it reaches one with spare capacity.
#include "methods/kmeans/constrained/boundary_search.h"

#include <cmath>

#include "neighbors/center_index.h"
#include "preprocessing/metric_transform.h"
#include "runtime/parallel.h"
#include "runtime/sort.h"

namespace pgc::kmeans {
namespace {

// Considers only the points that are nearest to a boundary, and assumes that the others keep their labels.
class BoundarySearch {
 public:
  BoundarySearch(const Points& points, const SizeBounds& bounds, const PricedLabeling& start,
                 size_t boundary_size, SplitMix64& random)
      : points_(points),
        bounds_(bounds),
        random_(random),
        model_(start.model),
        sizes_(start.sizes),
        penalties_(sizes_.size(), 1.0),
        costs_(MetricSpace::get_padded_count(sizes_.size())),
        trial_center_(1, model_.centers.column_count()) {
    update_index();
    Buffer<double> margins(points.size());
    parallel_for(points.size(), index_.estimate_query_cost(), [&](size_t i) {
      const NearestTwo nearest = index_.find_nearest(points[i]);
      margins[i] = nearest.second_cost - nearest.cost;
    });
    const Buffer<uint32_t> order = argsort(margins.data(), margins.size());
    for_each_index({0, boundary_size}, index_.estimate_query_cost() + 4 * costs_.size(),
                   [&](size_t rank) { boundary_.push_back(classify_point(order[rank])); });
    margin_scale_ = margins[order[std::min(boundary_size, points.size() - points.size() / 4) - 1]];
    if (margin_scale_ == 0) margin_scale_ = margins[order.back()];
    if (boundary_size < points.size()) max_price_change_ = margin_scale_ / 2;
  }

  // Returns the state of the lowest violation.
  PricedCenters run(size_t max_step_count) && {
    constexpr size_t kMaxSearchCost = size_t{1} << 30;
    constexpr double kPenaltyIncrement = 0.25;
    PricedCenters best = model_;
    double min_violation = std::numeric_limits<double>::infinity();
    Buffer<int32_t> violated;
    for (size_t step = 0; step < max_step_count && spent_cost_ < kMaxSearchCost; ++step) {
      violated.clear();
      double violation = 0;
      for (size_t c = 0; c < sizes_.size(); ++c) {
        violation += bounds_.compute_violation(sizes_[c]);
        if (bounds_.compute_violation(sizes_[c]) > 0) violated.push_back(static_cast<int32_t>(c));
      }
      if (violation < min_violation) {
        min_violation = violation;
        best = model_;
      }
      if (violated.empty()) break;
      const int32_t cluster = violated[random_.next_below(violated.size())];
      collect_members(cluster);
      int32_t moved = cluster;
      if (!members_.empty() && random_.next_below(3) == 0) {
        moved = members_[random_.next_below(members_.size())].rival;
        collect_members(moved);
      }
      if (!try_step(moved)) penalties_[cluster] += kPenaltyIncrement;
    }
    return best;
  }

 private:
  // The two clusters of lowest priced cost.
  struct BoundaryPoint {
    uint32_t index;
    int32_t first;
    int32_t second;
    double first_cost;
    double second_cost;
  };
  // A boundary point that is in the cluster of the step if the price is below `threshold`, and else in
  // `rival`.
  struct Member {
    uint32_t index;
    int32_t rival;
    double threshold;
    bool is_inside;
  };

  void add_cost(size_t cost) {
    spent_cost_ += cost;
    poller_.add_cost(cost);
  }

  void update_index() {
    add_cost(4 * model_.centers.get_values().size());
    index_.assign(model_.centers, points_.space);
    index_.set_prices(model_.prices);
  }

  BoundaryPoint classify_point(uint32_t index) {
    index_.compute_costs(points_[index], costs_.data());
    BoundaryPoint point{index, 0, 0, INFINITY, INFINITY};
    for (int32_t c = 0; std::cmp_less(c, sizes_.size()); ++c) {
      if (costs_[c] < point.first_cost) {
        point = {index, c, point.first, costs_[c], point.first_cost};
      } else if (costs_[c] < point.second_cost) {
        point.second = c;
        point.second_cost = costs_[c];
      }
    }
    return point;
  }

  // Leaves the priced cost in the rival as the threshold.
  void collect_members(int32_t cluster) {
    add_cost(2 * boundary_.size() + 4 * sizes_.size());
    members_.clear();
    for (const BoundaryPoint& point : boundary_) {
      if (point.first == cluster) members_.push_back({point.index, point.second, point.second_cost, true});
      if (point.second == cluster) members_.push_back({point.index, point.first, point.first_cost, false});
    }
  }

  // Displaces the center along the difference of two members, by an amount that changes their costs by a
  // random fraction of `margin_scale_`.
  void draw_trial_center(int32_t cluster) {
    const size_t dims = trial_center_.column_count();
    trial_center_.set_row(0, model_.centers[cluster]);
    if (random_.next_below(4) > 0) {
      const double* a = points_[members_[random_.next_below(members_.size())].index];
      const double* b = points_[members_[random_.next_below(members_.size())].index];
      const double cost_sum =
          index_.compute_cost(a, cluster, model_.centers) + index_.compute_cost(b, cluster, model_.centers);
      const double cost_change = std::ldexp(margin_scale_, -static_cast<int>(random_.next_below(7)));
      const double factor = cost_change < cost_sum ? cost_change / cost_sum / 2 : 0.5;
      Buffer<double> direction(dims + 1, 0.0);
      accumulate_one_hot(points_.space, a, factor, dims, direction.data());
      accumulate_one_hot(points_.space, b, -factor, dims, direction.data());
      for (size_t j = 0; j < dims; ++j) trial_center_[0][j] += direction[j];
      if (points_.space.is_on_sphere()) normalize_vector(trial_center_[0], dims);
    }
    trial_index_.assign(trial_center_, points_.space);
  }

  // The price for `trial_center_` that reduces the penalized violation most, if any does.
  std::optional<double> find_best_price(int32_t cluster) {
    trial_sizes_ = sizes_;
    double change = 0;
    const auto add_weight = [&](int32_t c, double weight) {
      change -= penalties_[c] * bounds_.compute_violation(trial_sizes_[c]);
      trial_sizes_[c] += weight;
      change += penalties_[c] * bounds_.compute_violation(trial_sizes_[c]);
    };
    for (Member& member : members_) {
      add_cost(128 + points_.dims());
      member.threshold -= trial_index_.compute_cost(points_[member.index], 0, trial_center_);
      if (!member.is_inside) continue;
      add_weight(cluster, -points_.weights[member.index]);
      add_weight(member.rival, points_.weights[member.index]);
    }
    sort_by(members_, 8, [](const Member& a, const Member& b) {
      return std::pair(b.threshold, a.index) < std::pair(a.threshold, b.index);
    });

    const double min_gap = 1e-10 * margin_scale_;
    const double tolerance = penalties_[cluster] * bounds_.tolerance;
    std::optional<double> best_price;
    double best_change = 0;
    double best_shift = 0;
    for (size_t count = 0; count <= members_.size(); ++count) {
      // With a price between these two, the first `count` members are in the cluster.
      const double high =
          count > 0 ? members_[count - 1].threshold : members_[0].threshold + margin_scale_ / 8;
      const double low = count < members_.size() ? members_[count].threshold : high - margin_scale_ / 8;
      const double price = (low + high) / 2;
      const double shift = std::abs(price - model_.prices[cluster]);
      if (high - low > min_gap && shift <= max_price_change_ &&
          (change < best_change - tolerance || (change <= best_change + tolerance && shift < best_shift))) {
        best_price = price;
        best_change = change;
        best_shift = shift;
      }
      if (count == members_.size()) break;
      add_weight(cluster, points_.weights[members_[count].index]);
      add_weight(members_[count].rival, -points_.weights[members_[count].index]);
    }
    return best_price;
  }

  bool try_step(int32_t cluster) {
    if (members_.empty()) return false;
    draw_trial_center(cluster);
    const std::optional<double> price = find_best_price(cluster);
    if (!price) return false;
    model_.centers.set_row(cluster, trial_center_[0]);
    model_.prices[cluster] = *price;
    update_index();
    for (BoundaryPoint& point : boundary_) {
      add_cost(16 + points_.dims());
      if (point.first != cluster && point.second != cluster &&
          index_.compute_cost(points_[point.index], cluster, model_.centers) + *price > point.second_cost)
        continue;
      add_cost(index_.estimate_query_cost() + 2 * costs_.size());
      const int32_t former_cluster = std::exchange(point, classify_point(point.index)).first;
      if (point.first == former_cluster) continue;
      sizes_[former_cluster] -= points_.weights[point.index];
      sizes_[point.first] += points_.weights[point.index];
    }
    return true;
  }

  const Points& points_;
  const SizeBounds& bounds_;
  SplitMix64& random_;
  PricedCenters model_;
  CenterIndex index_;
  Buffer<double> sizes_;
  Buffer<double> penalties_;
  Buffer<BoundaryPoint> boundary_;
  // The largest difference between the two costs of a boundary point.
  double margin_scale_ = 0;
  double max_price_change_ = std::numeric_limits<double>::infinity();

  Buffer<double> costs_;
  Buffer<Member> members_;
  Matrix trial_center_;
  CenterIndex trial_index_;
  Buffer<double> trial_sizes_;
  size_t spent_cost_ = 0;
  InterruptPoller poller_;
};

}  // namespace

PricedLabeling search_boundaries(const Points& points, const SizeBounds& bounds, PricedLabeling start,
                                 SplitMix64& random) {
  constexpr size_t kRoundCount = 10;
  const size_t k = start.sizes.size();
  for (size_t round = 0; round < kRoundCount && start.violation > 0 && k > 1; ++round) {
    // More boundary points allow larger steps, which cost more time and increase the objective more.
    const size_t boundary_size = std::min(points.size(), 32 * k << round);
    PricedLabeling result(
        points, BoundarySearch(points, bounds, start, boundary_size, random).run(500 + 200 * k), bounds);
    if (result.violation < start.violation) start = std::move(result);
  }
  return start;
}

}  // namespace pgc::kmeans
