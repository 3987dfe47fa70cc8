#include "report/plots/overlap_groups.h"

#include <array>

#include "runtime/disjoint_sets.h"
#include "runtime/grouped_indices.h"

namespace pgc::report {
namespace {

// In pixels. Markers that are closer than this appear to touch.
constexpr double kMinContactRadius = 8;
constexpr size_t kContactNeighborCount = 10;

double compute_squared_pixel_distance(Position a, Position b) {
  return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}

// The square of the distance from `position` to its kContactNeighborCount-th nearest neighbor in its own
// cluster, which adapts to the local density.
double compute_squared_contact_radius(Position position, std::span<const Position> cluster) {
  // The first element is the distance to the point itself.
  std::array<double, kContactNeighborCount + 1> nearest;
  nearest.fill(INFINITY);
  for (const Position other : cluster) {
    const double distance = compute_squared_pixel_distance(position, other);
    if (distance >= nearest.back()) continue;
    nearest.back() = distance;
    std::ranges::sort(nearest);
  }
  return std::max(kMinContactRadius * kMinContactRadius,
                  nearest[std::min(nearest.size(), cluster.size()) - 1]);
}

// The numbers of points of one cluster that have a point of another within the contact radii of both.
struct ContactCounts {
  size_t total = 0;
  // Where both clusters have a similar density. This excludes a stray point inside the other cluster.
  size_t on_boundary = 0;
};

ContactCounts count_contacts(std::span<const Position> positions, std::span<const double> squared_radii,
                             IndexRange own, IndexRange other) {
  constexpr double kMaxSquaredRadiusRatio = 4;
  ContactCounts counts;
  for_each_index(own, 4 * other.size(), [&](size_t i) {
    bool has_contact = false;
    bool is_on_boundary = false;
    for (size_t j = other.begin; j < other.end && !is_on_boundary; ++j) {
      const auto [min_radius, max_radius] = std::minmax(squared_radii[i], squared_radii[j]);
      if (compute_squared_pixel_distance(positions[i], positions[j]) > min_radius) continue;
      has_contact = true;
      is_on_boundary = max_radius <= kMaxSquaredRadiusRatio * min_radius;
    }
    counts.total += has_contact ? 1 : 0;
    counts.on_boundary += is_on_boundary ? 1 : 0;
  });
  return counts;
}

// Two clusters touch if 1.5% of the smaller is on a common boundary, or 20% is in any contact. One stray
// point touches many others, so the lower of the two clusters' counts is used.
bool are_touching(std::span<const Position> positions, std::span<const double> squared_radii, IndexRange a,
                  IndexRange b) {
  const size_t min_size = std::min(a.size(), b.size());
  const ContactCounts from_a = count_contacts(positions, squared_radii, a, b);
  if (from_a.total == 0) return false;
  const ContactCounts from_b = count_contacts(positions, squared_radii, b, a);
  return 200 * std::min(from_a.on_boundary, from_b.on_boundary) >= 3 * min_size ||
         5 * std::min(from_a.total, from_b.total) >= min_size;
}

}  // namespace

OverlapGroups find_overlap_groups(std::span<const ScatterPoint> points, size_t cluster_count) {
  if (cluster_count > Marker::kKindCount) return {};
  const GroupedIndices clusters(points.size(), cluster_count, [&](size_t i) {
    return points[i].cluster_index < cluster_count ? int64_t{points[i].cluster_index} : -1;
  });
  Buffer<Position> positions;
  for (const uint32_t i : clusters.get_indices()) positions.push_back(points[i].position);
  Buffer<double> squared_radii(positions.size());
  parallel_for(positions.size(), 4 * positions.size(), [&](size_t i) {
    const IndexRange range = clusters.get_range(points[clusters.get_indices()[i]].cluster_index);
    squared_radii[i] =
        compute_squared_contact_radius(positions[i], std::span(positions).subspan(range.begin, range.size()));
  });

  DisjointSets components(cluster_count);
  for (uint32_t a = 0; a < cluster_count; ++a) {
    for (uint32_t b = 0; b < a; ++b) {
      if (components.find(a) != components.find(b) &&
          are_touching(positions, squared_radii, clusters.get_range(a), clusters.get_range(b)))
        components.unite(a, b);
    }
  }
  OverlapGroups groups(cluster_count);
  for (uint32_t c = 0; c < cluster_count; ++c) {
    if (clusters.get_range(c).size() > 0) groups[components.find(c)].push_back(c);
  }
  std::erase_if(groups, [](const std::vector<uint32_t>& group) { return group.empty(); });
  return groups;
}

}  // namespace pgc::report
