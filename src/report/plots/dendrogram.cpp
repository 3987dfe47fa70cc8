#include "report/plots/dendrogram.h"

#include <cmath>
#include <map>

#include "quality/cluster_members.h"
#include "report/formatting.h"
#include "report/plots/axes.h"
#include "runtime/error.h"

namespace pgc::report {
namespace {

constexpr double kDendrogramWidth = 900;
constexpr double kLeafHeight = 17;
constexpr double kMaxNameWidth = 280;

// A node that is drawn.
struct VisibleNode {
  // A representative point of the subtree.
  uint32_t point = 0;
  double weight = 0;
  Position position = {};
};

class DendrogramRenderer {
 public:
  DendrogramRenderer(const Dendrogram& dendrogram, size_t max_leaves)
      : dendrogram_(dendrogram),
        tree_(dendrogram.tree),
        first_visible_merge_(std::max(tree_.placeholder_merge_count,
                                      tree_.point_count() - std::min(max_leaves, tree_.point_count()))) {
    Buffer<double> weights(dendrogram.weights);
    Buffer<uint32_t> points(tree_.point_count());
    for_each_index({0, points.size()}, 1, [&](size_t i) { points[i] = i; });
    for_each_index({0, tree_.merges.size()}, 64, [&](size_t s) {
      const Merge& merge = tree_.merges[s];
      weights.push_back(weights[merge.left] + weights[merge.right]);
      points.push_back(points[weights[merge.left] >= weights[merge.right] ? merge.left : merge.right]);
    });
    for (std::vector<uint32_t> stack{tree_.get_root()}; !stack.empty();) {
      const uint32_t node = stack.back();
      stack.pop_back();
      visible_nodes_[node] = {points[node], weights[node]};
      if (node < tree_.point_count() + first_visible_merge_) {
        leaves_.push_back(node);
        continue;
      }
      // The child with the greater weight is drawn first.
      const Merge& merge = tree_.get_merge(node);
      const bool is_left_first = weights[merge.left] >= weights[merge.right];
      stack.push_back(is_left_first ? merge.right : merge.left);
      stack.push_back(is_left_first ? merge.left : merge.right);
    }
  }

  std::string render_svg() {
    std::vector<std::string> names;
    double name_width = 0;
    for (const uint32_t leaf : leaves_)
      name_width =
          std::max(name_width, estimate_text_width(names.emplace_back(format_leaf_name(leaf)), kFontSize));
    name_width = std::min(name_width, kMaxNameWidth);
    const double height =
        Svg::kTitleHeight + 24 + 50 + kLeafHeight * static_cast<double>(std::max<size_t>(3, leaves_.size()));

    const double cut = compute_cut_height();
    Axis x{.title = concat("height of the merge: ", dendrogram_.height_title)};
    x.extend_range(0);
    x.extend_range(cut);
    for (const auto& [node, visible_node] : visible_nodes_) x.extend_range(get_height(node));
    x.pad_range(0.02);
    x.range.min = 0;
    const size_t cluster_count = tree_.point_count() - dendrogram_.merge_count;
    Svg svg(kDendrogramWidth, concat("The tree, cut into ", format_count(cluster_count, "cluster")));
    svg.draw_text({12, Svg::kTitleHeight + 4},
                  concat(std::isfinite(cut)
                             ? concat("The dashed line is the cut, at height ", format_number(cut, 4), ". ")
                             : "",
                         "Each leaf has its cluster's number.",
                         first_visible_merge_ > 0 ? " A wedge is a folded branch." : ""),
                  {.color = kMutedColor});
    // The cluster numbers are drawn in the left margin that PlotArea reserves for tick labels.
    const PlotArea plot_area(svg,
                             {12 + name_width + std::max(0.0, compute_number_width() - 36),
                              Svg::kTitleHeight + 12, kDendrogramWidth - 24, height - 12},
                             x, {.range = {0, 1}, .fixed_ticks = {{kNaN, ""}}});
    const auto height_to_x = [&](double merge_height) {
      return plot_area.to_pixels(std::min(merge_height, x.range.max), 0).x;
    };
    for (size_t i = 0; i < leaves_.size(); ++i) {
      VisibleNode& leaf = visible_nodes_[leaves_[i]];
      leaf.position = {height_to_x(get_height(leaves_[i])),
                       plot_area.get_inner_box().top + kLeafHeight * (static_cast<double>(i) + 0.5)};
      svg.draw_text({12 + name_width, leaf.position.y}, names[i],
                    {.anchor = TextAnchor::end, .max_width = kMaxNameWidth});
      draw_leaf(svg, leaves_[i], plot_area.get_inner_box().left);
    }
    for (auto& [node, visible_node] : visible_nodes_) {
      if (node < tree_.point_count() + first_visible_merge_) continue;
      const std::array children{tree_.get_merge(node).left, tree_.get_merge(node).right};
      visible_node.position = {
          height_to_x(get_height(node)),
          (visible_nodes_[children[0]].position.y + visible_nodes_[children[1]].position.y) / 2};
      for (const uint32_t child : children) {
        const Position from = visible_nodes_[child].position;
        const Position corner{visible_node.position.x, from.y};
        svg.draw_path(format_path_command('M', from) + format_path_command('L', corner),
                      format_stroke(child));
        svg.draw_path(format_path_command('M', corner) + format_path_command('L', visible_node.position),
                      format_stroke(node));
      }
    }
    if (std::isfinite(cut))
      svg.draw_line({height_to_x(cut), plot_area.get_inner_box().top},
                    {height_to_x(cut), plot_area.get_inner_box().bottom}, kTextColor, true);
    return svg.serialize_document(height);
  }

 private:
  double get_height(uint32_t node) const { return tree_.is_point(node) ? 0 : tree_.get_merge(node).height; }
  bool is_in_cluster(uint32_t node) const { return node < tree_.point_count() + dendrogram_.merge_count; }
  int32_t get_cluster_number(uint32_t node) const {
    return dendrogram_.cluster_numbers[visible_nodes_.at(node).point];
  }
  std::string_view get_color(uint32_t node) const {
    return is_in_cluster(node) ? Marker((get_cluster_number(node) - 1) % Marker::kKindCount).get_color()
                               : kMutedColor;
  }
  std::string format_stroke(uint32_t node) const {
    return concat(R"( stroke-width="1.5" stroke-linecap="square" stroke=")", get_color(node), "\"");
  }

  double compute_number_width() const {
    int32_t max_number = 0;
    for (const uint32_t leaf : leaves_) max_number = std::max(max_number, get_cluster_number(leaf));
    return estimate_text_width(concat(max_number), kFontSize);
  }

  double compute_cut_height() const {
    if (!std::isnan(dendrogram_.cut_height) || dendrogram_.merge_count >= tree_.merges.size())
      return dendrogram_.cut_height;
    const double lower_height =
        dendrogram_.merge_count > 0 ? tree_.merges[dendrogram_.merge_count - 1].height : 0;
    const double upper_height = tree_.merges[dendrogram_.merge_count].height;
    return std::isinf(upper_height) ? lower_height * 1.05 : lower_height / 2 + upper_height / 2;
  }

  std::string format_leaf_name(uint32_t leaf) const {
    const VisibleNode& visible_node = visible_nodes_.at(leaf);
    std::string name = dendrogram_.get_point_name(visible_node.point, tree_.is_point(leaf));
    if (tree_.is_point(leaf) && !name.empty()) return name;
    return concat(format_number(visible_node.weight), visible_node.weight == 1 ? " row" : " rows",
                  name.empty() ? "" : ", such as ", name);
  }

  void draw_leaf(Svg& svg, uint32_t leaf, double left) const {
    const Position position = visible_nodes_.at(leaf).position;
    if (is_in_cluster(leaf))
      svg.draw_text({left - 8, position.y}, concat(get_cluster_number(leaf)),
                    {.anchor = TextAnchor::end, .color = kMutedColor});
    if (tree_.is_point(leaf)) return;
    svg.draw_path(format_path_command('M', {left, position.y - kLeafHeight / 3}) +
                      format_path_command('L', position) +
                      format_path_command('L', {left, position.y + kLeafHeight / 3}) + "z",
                  concat(R"( fill-opacity="0.6" fill=")", get_color(leaf), "\""));
  }

  const Dendrogram& dendrogram_;
  const MergeTree& tree_;
  size_t first_visible_merge_;
  // Ordered by node index, so each node follows its two children.
  std::map<uint32_t, VisibleNode> visible_nodes_;
  std::vector<uint32_t> leaves_;
};

}  // namespace

std::string plot_dendrogram(const Dendrogram& dendrogram, size_t max_leaves) {
  return DendrogramRenderer(dendrogram, max_leaves).render_svg();
}

}  // namespace pgc::report
