#include "report/plots/moves_plot.h"

#include <numeric>
#include <vector>

#include "report/formatting.h"
#include "report/plots/svg.h"
#include "runtime/error.h"
#include "runtime/sort.h"

namespace pgc::report {
namespace {

constexpr double kSankeyWidth = 900;
constexpr double kSankeyTop = Svg::kTitleHeight + 46;
// The horizontal extent of the ribbons.
constexpr std::array<double, 2> kRibbonEnds{270, 630};
constexpr double kNodeWidth = 10;
constexpr double kNodeGap = 6;
// Enough for a line of text.
constexpr double kMinNodeSlotHeight = 14;
// The summed height of the nodes of one side.
constexpr double kTotalNodeHeight = 400;
// Per side. The clusters with the fewest moved rows share one node.
constexpr size_t kMaxClusterNodes = 20;

struct SankeyNode {
  std::string label;
  std::string_view color;
  double row_count = 0;
  double top = 0;
};

struct SankeySide {
  std::vector<SankeyNode> nodes;
  // Indexed by endpoint.
  Buffer<uint32_t> node_indices;
  double height = 0;
};

SankeyNode make_sankey_node(const MoveEndpoint& endpoint) {
  if (endpoint.kind != MoveEndpoint::Kind::cluster) {
    constexpr std::array kLabels{"", "No cluster", "Other groups", "Added", "Removed"};
    return {kLabels.at(static_cast<size_t>(endpoint.kind)), Marker::make_noise().get_color()};
  }
  const Marker marker =
      endpoint.cluster > 0 ? Marker((endpoint.cluster - 1) % Marker::kKindCount) : Marker::make_noise();
  return {concat(endpoint.group_label, endpoint.group_key.empty() ? "" : " / ",
                 endpoint.cluster == 0 ? std::string(kNoiseTitle)
                                       : format_cluster_title(endpoint.cluster, endpoint.name)),
          marker.get_color()};
}

// Whether each endpoint is merged into the node of the other clusters.
Buffer<bool> select_merged_endpoints(const MovesPlot::Endpoints& endpoints,
                                     const Buffer<double>& row_counts) {
  Buffer<uint32_t> cluster_indices;
  Buffer<double> keys;
  InterruptPoller poller;
  for (const auto& [endpoint, index] : endpoints) {
    poller.add_cost(64);
    if (endpoint.kind != MoveEndpoint::Kind::cluster) break;
    cluster_indices.push_back(index);
    keys.push_back(-row_counts[index]);
  }
  Buffer<bool> is_merged(endpoints.size(), false);
  if (keys.size() <= kMaxClusterNodes) return is_merged;
  const Buffer<uint32_t> order = argsort(keys.data(), keys.size());
  for_each_index({kMaxClusterNodes - 1, order.size()}, 8,
                 [&](size_t rank) { is_merged[cluster_indices[order[rank]]] = true; });
  return is_merged;
}

SankeySide build_sankey_side(const MovesPlot::Endpoints& endpoints, const Buffer<double>& row_counts) {
  const Buffer<bool> is_merged = select_merged_endpoints(endpoints, row_counts);
  const auto merged_count = static_cast<size_t>(std::ranges::count(is_merged, true));
  SankeySide side{.nodes = {}, .node_indices = Buffer<uint32_t>(endpoints.size())};
  // The merged node follows the clusters that have their own.
  if (merged_count > 0) {
    side.nodes.resize(kMaxClusterNodes);
    side.nodes.back() = {concat(format_number(static_cast<double>(merged_count)), " other clusters"),
                         Marker::make_overflow().get_color()};
  }
  uint32_t next_node_index = 0;
  InterruptPoller poller;
  for (const auto& [endpoint, index] : endpoints) {
    poller.add_cost(64);
    uint32_t node_index = kMaxClusterNodes - 1;
    if (!is_merged[index]) {
      if (merged_count > 0 && next_node_index == node_index) ++next_node_index;
      node_index = next_node_index++;
      if (node_index == side.nodes.size()) side.nodes.emplace_back();
      side.nodes[node_index] = make_sankey_node(endpoint);
    }
    side.node_indices[index] = node_index;
    side.nodes[node_index].row_count += row_counts[index];
  }
  return side;
}

class SankeyRenderer {
 public:
  SankeyRenderer(const std::array<MovesPlot::Endpoints, 2>& endpoints, const Buffer<MovesPlot::Move>& moves) {
    for (size_t s = 0; s < 2; ++s) {
      Buffer<double> row_counts(endpoints[s].size(), 0.0);
      for_each_index({0, moves.size()}, 8,
                     [&](size_t i) { row_counts[moves[i].endpoint_indices[s]] += moves[i].row_count; });
      sides_[s] = build_sankey_side(endpoints[s], row_counts);
    }
    flows_ = Matrix(sides_[0].nodes.size(), sides_[1].nodes.size(), 0.0);
    for_each_index({0, moves.size()}, 16, [&](size_t i) {
      const auto [from, to] = moves[i].endpoint_indices;
      flows_[sides_[0].node_indices[from]][sides_[1].node_indices[to]] += moves[i].row_count;
      total_row_count_ += moves[i].row_count;
    });
    for (SankeySide& side : sides_) {
      for (SankeyNode& node : side.nodes) {
        const double slot_height = std::max(kMinNodeSlotHeight, get_thickness(node.row_count));
        node.top = side.height + (slot_height - get_thickness(node.row_count)) / 2;
        side.height += slot_height + kNodeGap;
      }
    }
    for (SankeySide& side : sides_) {
      for (SankeyNode& node : side.nodes) node.top += kSankeyTop + (get_height() - side.height) / 2;
    }
  }

  std::string render_svg(std::string_view title) const {
    Svg svg(kSankeyWidth, title);
    svg.draw_text(
        {12, Svg::kTitleHeight + 4},
        concat(format_row_count(total_row_count_), " in all. Rows that kept their cluster are not shown."),
        {.color = kMutedColor});
    draw_ribbons(svg);
    draw_nodes(svg, 0, "From");
    draw_nodes(svg, 1, "To");
    return svg.serialize_document(kSankeyTop + get_height() + 6);
  }

 private:
  static std::string format_row_count(double row_count) {
    return concat(format_number(row_count), row_count == 1 ? " row" : " rows");
  }
  double get_thickness(double row_count) const { return kTotalNodeHeight * row_count / total_row_count_; }
  double get_height() const { return std::max(sides_[0].height, sides_[1].height); }

  static std::string format_ribbon_path(double from_top, double to_top, double thickness) {
    const auto [left, right] = kRibbonEnds;
    const auto format_curve = [middle = (left + right) / 2](double start_y, Position end) {
      return concat(format_path_command('C', {middle, start_y}), format_path_command(' ', {middle, end.y}),
                    format_path_command(' ', end));
    };
    return concat(format_path_command('M', {left, from_top}), format_curve(from_top, {right, to_top}),
                  format_path_command('L', {right, to_top + thickness}),
                  format_curve(to_top + thickness, {left, from_top + thickness}), "z");
  }

  void draw_ribbons(Svg& svg) const {
    std::vector<double> to_tops;
    for (const SankeyNode& node : sides_[1].nodes) to_tops.push_back(node.top);
    std::vector<std::pair<Position, double>> count_labels;
    for (size_t f = 0; f < flows_.row_count(); ++f) {
      const SankeyNode& from = sides_[0].nodes[f];
      double from_top = from.top;
      for (size_t t = 0; t < flows_.column_count(); ++t) {
        const double row_count = flows_[f][t];
        if (row_count == 0) continue;
        const double thickness = get_thickness(row_count);
        svg.draw_path(format_ribbon_path(from_top, to_tops[t], std::max(thickness, 0.6)),
                      concat(" fill=\"", from.color, "\" fill-opacity=\"0.4\""),
                      concat(truncate_text(from.label), " to ", truncate_text(sides_[1].nodes[t].label), ": ",
                             format_row_count(row_count)));
        if (thickness >= kFontSize && row_count < from.row_count)
          count_labels.push_back({{kRibbonEnds[0] + 4, from_top + thickness / 2}, row_count});
        from_top += thickness;
        to_tops[t] += thickness;
      }
    }
    for (const auto& [position, row_count] : count_labels)
      svg.draw_text(position, format_number(row_count), {.font_size = 11});
  }

  void draw_nodes(Svg& svg, size_t side_index, std::string_view heading) const {
    const std::vector<SankeyNode>& nodes = sides_[side_index].nodes;
    // Labels extend away from the ribbons.
    const double direction = side_index == 0 ? -1 : 1;
    const TextAnchor anchor = side_index == 0 ? TextAnchor::end : TextAnchor::start;
    const double ribbon_x = kRibbonEnds[side_index];
    const double count_x = ribbon_x + direction * (kNodeWidth + 6);
    const double max_row_count = std::ranges::max_element(nodes, {}, &SankeyNode::row_count)->row_count;
    const double label_x =
        count_x + direction * (estimate_text_width(format_number(max_row_count), kFontSize) + 8);
    const double max_label_width = (side_index == 0 ? label_x : kSankeyWidth - label_x) - 12;
    svg.draw_text({label_x, kSankeyTop - 16}, heading, {.anchor = anchor, .color = kMutedColor});
    for (const SankeyNode& node : nodes) {
      const double thickness = get_thickness(node.row_count);
      const double left = std::min(ribbon_x, ribbon_x + direction * kNodeWidth);
      const double center_y = node.top + thickness / 2;
      svg.draw_rectangle({left, node.top, left + kNodeWidth, node.top + std::max(thickness, 1.0)},
                         node.color);
      svg.draw_text({count_x, center_y}, format_number(node.row_count),
                    {.anchor = anchor, .color = kMutedColor});
      svg.draw_text({label_x, center_y}, node.label, {.anchor = anchor, .max_width = max_label_width});
    }
  }

  std::array<SankeySide, 2> sides_;
  // Row counts by source node and destination node.
  Matrix flows_;
  double total_row_count_ = 0;
};

}  // namespace

uint32_t MovesPlot::add_endpoint(size_t side, MoveEndpoint endpoint) {
  const size_t bytes = sizeof(MoveEndpoint) + 64 + endpoint.group_label.size() + endpoint.group_key.size() +
                       (endpoint.name ? endpoint.name->size() : 0);
  const auto [entry, is_new] = endpoints_[side].try_emplace(std::move(endpoint), endpoints_[side].size());
  if (is_new) memory_.add_bytes(bytes);
  return entry->second;
}

void MovesPlot::add_move(MoveEndpoint from, MoveEndpoint to, int64_t row_count) {
  if (row_count <= 0) return;
  moves_.push_back(
      {{add_endpoint(0, std::move(from)), add_endpoint(1, std::move(to))}, static_cast<double>(row_count)});
}

std::string MovesPlot::render_svg(std::string_view title) const {
  if (!moves_.empty()) return SankeyRenderer(endpoints_, moves_).render_svg(title);
  Svg svg(kSankeyWidth, title);
  svg.draw_text({12, Svg::kTitleHeight + 4}, "No row changed cluster.", {.color = kMutedColor});
  return svg.serialize_document(Svg::kTitleHeight + 22);
}

}  // namespace pgc::report
