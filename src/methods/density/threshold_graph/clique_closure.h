// The B_k clusters of Jardine and Sibson (1968): the maximal cliques of a graph, after any two that share k
// rows have been merged.
#pragma once

#include "distance/input.h"

namespace pgc::density {

// Lists of point indices, in compressed sparse row (CSR) form.
struct CliqueList {
  size_t size() const { return offsets.size() - 1; }
  std::span<const uint32_t> get_members(size_t clique) const {
    return std::span(members).subspan(offsets[clique], offsets[clique + 1] - offsets[clique]);
  }
  // Ends the clique that consists of the members added since the last call.
  void finish_clique() { offsets.push_back(members.size()); }

  Buffer<size_t> offsets = Buffer<size_t>(1, 0);
  Buffer<uint32_t> members;
};

// The adjacency matrix of a component has a bit for each pair of its points.
inline constexpr size_t kMaxCliqueSearchPointCount = 20'000;

// Appends the clusters of `component`, a connected set of `points`, which share at most `overlap` rows. A
// point counts as its weight, and as at least one row. Throws if the search exceeds its limits.
void add_overlapping_clusters(InputView points, std::span<const uint32_t> component, double reduced_radius,
                              size_t overlap, CliqueList& clusters);

}  // namespace pgc::density
