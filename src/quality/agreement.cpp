#include "quality/agreement.h"

#include <cmath>
#include <tuple>

#include "runtime/sort.h"

namespace pgc {
namespace {

struct ContingencyCell {
  uint64_t a;
  uint64_t b;
  double row_count;
};

// Sums over the class sizes of a partition.
struct MarginalSums {
  void add(double size) {
    ++class_count;
    row_count += size;
    pair_count += size * (size - 1) / 2;
    size_log_size += size * std::log(size);
  }
  double compute_entropy() const {
    return class_count > 1 ? std::log(row_count) - size_log_size / row_count : 0;
  }

  size_t class_count = 0;
  double row_count = 0;
  double pair_count = 0;
  double size_log_size = 0;
};

// Sorting also makes the sums independent of the input row order.
template <class Key>
MarginalSums compute_marginal_sums(Buffer<ContingencyCell>& cells, const Key& key) {
  sort_by(cells, 16, [&](const ContingencyCell& x, const ContingencyCell& y) {
    return std::tuple(key(x), x.a, x.b) < std::tuple(key(y), y.a, y.b);
  });
  MarginalSums marginals;
  double size = 0;
  for_each_index({0, cells.size()}, 32, [&](size_t i) {
    size += cells[i].row_count;
    if (i + 1 == cells.size() || key(cells[i + 1]) != key(cells[i])) marginals.add(std::exchange(size, 0));
  });
  return marginals;
}

}  // namespace

void ContingencyTable::add_pair(uint64_t a, uint64_t b) {
  const uint32_t id = pair_ids_.add({a, b});
  if (id == row_counts_.size()) row_counts_.push_back(0);
  ++row_counts_[id];
}

Agreement ContingencyTable::compute_agreement() const {
  Buffer<ContingencyCell> cells(row_counts_.size());
  for_each_index({0, cells.size()}, 8, [&](size_t id) {
    const LabelPair pair = pair_ids_.get_keys()[id];
    cells[id] = {pair.a, pair.b, row_counts_[id]};
  });
  if (cells.empty()) return {};
  const MarginalSums joint =
      compute_marginal_sums(cells, [](const ContingencyCell& cell) { return std::pair(cell.a, cell.b); });
  const MarginalSums a = compute_marginal_sums(cells, [](const ContingencyCell& cell) { return cell.a; });
  const MarginalSums b = compute_marginal_sums(cells, [](const ContingencyCell& cell) { return cell.b; });
  // Identical partitions. This includes every case in which the formulas evaluate to 0 / 0.
  if (a.class_count == joint.class_count && b.class_count == joint.class_count)
    return {1, 1, a.class_count, b.class_count};

  const double expected_pair_count =
      a.pair_count * (b.pair_count / (joint.row_count * (joint.row_count - 1) / 2));
  const double mutual_information =
      std::max(0.0, a.compute_entropy() + b.compute_entropy() - joint.compute_entropy());
  return {
      (joint.pair_count - expected_pair_count) / ((a.pair_count + b.pair_count) / 2 - expected_pair_count),
      std::min(a.class_count, b.class_count) == 1
          ? 0
          : 2 * mutual_information / (a.compute_entropy() + b.compute_entropy()),
      a.class_count, b.class_count};
}

}  // namespace pgc
