#include "refresh/guard.h"

#include <tuple>

#include "model/model.h"
#include "runtime/percent.h"

namespace pgc {

void GuardFindings::add_moves(std::span<const int32_t> before, std::span<const int32_t> after) {
  for_each_block({0, after.size()}, 2, [&](IndexRange block) {
    for (size_t row = block.begin; row < block.end; ++row) {
      row_count += after[row] != kSkippedRow ? 1 : 0;
      moved_count +=
          after[row] != kSkippedRow && before[row] != kSkippedRow && after[row] != before[row] ? 1 : 0;
    }
  });
}

bool GuardFindings::requires_label(const GuardFindings& group) const {
  return group.feature && (!feature || std::tie(group.feature->fault_rank, group.feature->severity) >=
                                           std::tie(feature->fault_rank, feature->severity));
}

void GuardFindings::merge(const GuardFindings& group, std::string_view group_label) {
  row_count += group.row_count;
  moved_count += group.moved_count;
  if (!group.feature) return;
  FeatureFinding labeled = *group.feature;
  if (!group_label.empty()) labeled.group_label = group_label;
  if (!feature || labeled > *feature) feature = std::move(labeled);
}

std::optional<Message> GuardFindings::find_violation(double max_moved) const {
  const double moved_fraction =
      static_cast<double>(moved_count) / static_cast<double>(std::max<size_t>(row_count, 1));
  if (max_moved >= 1 || (!has_fault() && moved_fraction <= max_moved)) return std::nullopt;
  const std::string hint = "Check the source. If the change is intended, pass max_moved => 1.";
  const std::string feature_text =
      !feature
          ? ""
          : concat(feature->text, feature->group_label.empty() ? "" : " in group ", feature->group_label);
  const std::string moved_text = concat(moved_count, " of ", format_count(row_count, "row"), " (",
                                        format_percent(moved_fraction, 1), ") would change cluster");
  if (has_fault()) return Message{feature_text, hint, concat("Under the last model, ", moved_text, ".")};
  return Message{concat(moved_text, feature ? ", and " : "", feature_text), hint,
                 concat("The limit \"max_moved\" is ", max_moved, ".")};
}

}  // namespace pgc
