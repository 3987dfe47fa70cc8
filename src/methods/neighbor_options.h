// The option `neighbor_search` and the statistic `approximate` of the methods that use a neighbor graph.
#pragma once

#include "methods/method.h"
#include "neighbors/graph/neighbor_search.h"

namespace pgc {

// An omitted option is not stored.
inline NeighborSearch read_neighbor_search(OptionReader& options) {
  constexpr std::string_view kName = "neighbor_search";
  return options.find_option(kName) ? options.read_enum<NeighborSearch>(kName, kNeighborSearchNames)
                                    : NeighborSearch::automatic;
}

// Fills the column `approximate` of cluster.info.
inline void report_neighbor_search(bool is_approximate, FitStatistics& statistics) {
  statistics.details.set("approximate", is_approximate);
}

}  // namespace pgc
