// A Sankey diagram of the rows that changed cluster between two runs of a refresh target.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/buffer.h"
#include "runtime/memory_budget.h"

namespace pgc::report {

// Where rows came from or went to.
struct MoveEndpoint {
  // In the order of the plot.
  enum class Kind : uint8_t { cluster, unassigned, other_group, added, removed };

  Kind kind;
  // The remaining members apply to Kind::cluster. The group's label and key are empty without groups.
  std::string group_label = {};
  std::string group_key = {};
  int32_t cluster = 0;
  std::optional<std::string> name = {};

  auto operator<=>(const MoveEndpoint&) const = default;
};

class MovesPlot {
 public:
  void add_move(MoveEndpoint from, MoveEndpoint to, int64_t row_count);
  std::string render_svg(std::string_view title) const;

  // The endpoints of one side of the plot, each with its index in insertion order.
  using Endpoints = std::map<MoveEndpoint, uint32_t>;
  struct Move {
    // The source, then the destination.
    std::array<uint32_t, 2> endpoint_indices;
    double row_count;
  };

 private:
  uint32_t add_endpoint(size_t side, MoveEndpoint endpoint);

  std::array<Endpoints, 2> endpoints_;
  MemoryReservation memory_;
  Buffer<Move> moves_;
};

}  // namespace pgc::report
