// The points that have a seed label, and the correspondence between labels and clusters.
#pragma once

#include <string>
#include <vector>

#include "methods/method.h"

namespace pgc {

// A labeled row. `index` is that of its point or of its cluster.
struct SeedEntry {
  uint32_t label;
  uint32_t index;
  double weight;
};

struct SeedPoints {
  // By label: in numeric order if all are numbers, otherwise in byte order. Each has an entry.
  std::vector<std::string> names;
  // Sorted by sort_seed_entries().
  Buffer<SeedEntry> entries;
  MemoryReservation names_memory;
};

void sort_seed_entries(Buffer<SeedEntry>& entries);

struct LabelMatching {
  // By label: a distinct cluster that has some of its rows, or kUnmatched.
  Buffer<int32_t> clusters;
  // The sum over the labels of the fraction of their weight that is in that cluster, which is maximal.
  double agreement = 0;
};

// `entries` have cluster indices.
LabelMatching match_labels(Buffer<SeedEntry> entries, size_t label_count, size_t cluster_count);

// By label: a distinct component of `fit`, or kUnmatched if it has too few. A label whose rows are all in the
// components of other labels gets the nearest remaining one.
Buffer<int32_t> find_seeded_components(const SeedPoints& seeds, const Points& points, const FitResult& fit);

}  // namespace pgc
