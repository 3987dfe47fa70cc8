#include "report/split_rules.h"

#include <map>
#include <ranges>

#include "methods/capabilities/split_tree.h"
#include "methods/capabilities/stored_hierarchy.h"

namespace pgc::report {
namespace {

// The splits of one path on one feature, from the leaf upward, each with whether the path is on its left.
using PathSplits = std::vector<std::pair<const Split*, bool>>;

// Such a column may be boolean, which has no range conditions.
bool has_only_zero_and_one(const Points& rows, uint32_t feature) {
  bool is_binary = true;
  for_each_index({0, rows.size()}, 8,
                 [&](size_t i) { is_binary &= rows[i][feature] == 0 || rows[i][feature] == 1; });
  return is_binary;
}

Condition make_range_condition(uint32_t feature, const PathSplits& splits, bool is_binary) {
  Condition condition{.feature = feature};
  for (const auto& [split, is_left] : splits) {
    if (is_left) condition.upper_bound = std::min(condition.upper_bound, split->value);
    if (!is_left) condition.lower_bound = std::max(condition.lower_bound, split->value);
  }
  if (!is_binary || condition.matches(0) == condition.matches(1)) return condition;
  return {.feature = feature, .codes = {condition.matches(1) ? 1.0 : 0.0}, .code_count = 1};
}

// A condition lists few codes, so a large set is written as the exclusion of the other levels.
void add_level_conditions(uint32_t feature, const CategoryLevels& levels, const PathSplits& splits,
                          Buffer<Condition>& conditions) {
  std::array<Buffer<double>, 2> codes_by_selection;
  for_each_index({0, levels.size()}, 64 * splits.size(), [&](size_t level) {
    const bool is_selected = std::ranges::all_of(splits, [&](const auto& step) {
      return std::ranges::binary_search(step.first->levels, static_cast<double>(level)) == step.second;
    });
    codes_by_selection[is_selected ? 1 : 0].push_back(levels.get_code(level));
  });
  const bool is_negated = codes_by_selection[1].size() > Condition::kMaxCodes ||
                          std::ranges::none_of(splits, [](const auto& step) { return step.second; });
  for (const auto codes : codes_by_selection[is_negated ? 0 : 1] | std::views::chunk(Condition::kMaxCodes)) {
    conditions.push_back({.feature = feature, .code_count = codes.size(), .is_negated = is_negated});
    std::ranges::copy(codes, conditions.back().codes.begin());
  }
}

}  // namespace

bool set_split_conditions(const ClusteredRows& clustered_rows, std::span<ClusterRule> rules) {
  const Model* model = clustered_rows.find_model();
  const SplitTree* tree = model != nullptr ? find_split_tree(model->get_state()) : nullptr;
  if (tree == nullptr) return false;
  std::map<uint32_t, bool> is_binary;
  for (ClusterRule& rule : rules) {
    check_for_interrupts();
    std::map<uint32_t, PathSplits> splits_by_feature;
    Buffer<uint32_t> path_features;
    for (uint32_t node = model->get_clusters()[rule.cluster_index].component; node != tree->get_root();
         node = tree->get_parent(node)) {
      const Split& split = tree->get_split(tree->get_parent(node));
      path_features.push_back(model->get_encoding().get_active_features()[split.dim]);
      splits_by_feature[path_features.back()].emplace_back(&split, node == split.left);
    }
    for (const uint32_t feature : path_features | std::views::reverse) {
      const PathSplits splits = std::exchange(splits_by_feature[feature], {});
      if (splits.empty()) continue;
      if (const CategoryLevels* levels = clustered_rows.get_features()[feature].levels.get()) {
        add_level_conditions(feature, *levels, splits, rule.conditions);
        continue;
      }
      if (!is_binary.contains(feature))
        is_binary[feature] = has_only_zero_and_one(clustered_rows.get_rows(), feature);
      rule.conditions.push_back(make_range_condition(feature, splits, is_binary[feature]));
    }
  }
  return true;
}

}  // namespace pgc::report
