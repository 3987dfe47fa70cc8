#include "pg/refresh/change_counts.h"

namespace pgc::pg {
namespace {

constexpr std::array<std::string_view, 4> kChangeNames{"moved", "regrouped", "added", "removed"};

Json make_cluster_json(int32_t cluster) { return cluster == kSkippedRow ? Json() : Json(cluster); }

}  // namespace

void ChangeCounts::count_change(uint32_t group, ChangeKind change, int32_t from, int32_t to) {
  increment_count(group, change == ChangeKind::added     ? &Counts::added_count
                         : change == ChangeKind::removed ? &Counts::removed_count
                                                         : &Counts::moved_count);
  if (moves_[{group, change, from, to}]++ == 0) moves_memory_.add_bytes(80);
}

Json ChangeCounts::build_moves_json(uint32_t group) const {
  Json list = Json::make_array();
  InterruptPoller poller;
  const auto first = moves_.lower_bound({group, ChangeKind::moved, kSkippedRow, kSkippedRow});
  for (auto entry = first; entry != moves_.end() && std::get<0>(entry->first) == group; ++entry) {
    const auto& [move_group, change, from, to] = entry->first;
    Json move = Json::make_object();
    move.set("from", make_cluster_json(from)).set("to", make_cluster_json(to));
    list.push_back(
        std::move(move.set("rows", entry->second).set("change", get_enum_name(change, kChangeNames))));
    poller.add_cost(2048);
  }
  return list;
}

}  // namespace pgc::pg
