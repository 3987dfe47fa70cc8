#include "methods/kmeans/exact/simplex.h"

#include "runtime/random.h"

namespace pgc::kmeans {

RestrictedMasterLp::RestrictedMasterLp(size_t point_count, size_t k) : row_count_(point_count + 1) {
  // Exceeds the total cost of the incumbent, which is scaled to 1.
  constexpr double kArtificialCost = 2;
  SplitMix64 random(0);
  for (size_t row = 0; row < row_count_; ++row) {
    inverse_[row][row] = 1;
    costs_[row] = kArtificialCost;
    // A partition is a highly degenerate vertex. Perturbing the right-hand side prevents cycling.
    basic_values_[row] = (row < point_count ? 1 : static_cast<double>(k)) + 1e-5 * random.next_uniform();
  }
  update_duals();
}

void RestrictedMasterLp::pivot_in_column(Subset subset, double cost) {
  const Subset column = subset | Subset{1} << (row_count_ - 1);
  Duals direction{};
  size_t leaving_row = row_count_;
  for (size_t row = 0; row < row_count_; ++row) {
    for (size_t j = 0; j < row_count_; ++j) direction[row] += (column >> j & 1) != 0 ? inverse_[row][j] : 0;
    if (direction[row] < 1e-7) continue;
    if (leaving_row == row_count_ ||
        basic_values_[row] / direction[row] < basic_values_[leaving_row] / direction[leaving_row])
      leaving_row = row;
  }
  if (leaving_row == row_count_) return;

  basic_values_[leaving_row] /= direction[leaving_row];
  for (double& value : inverse_[leaving_row]) value /= direction[leaving_row];
  for (size_t row = 0; row < row_count_; ++row) {
    if (row == leaving_row) continue;
    basic_values_[row] = std::max(0.0, basic_values_[row] - direction[row] * basic_values_[leaving_row]);
    for (size_t j = 0; j < row_count_; ++j) inverse_[row][j] -= direction[row] * inverse_[leaving_row][j];
  }
  basis_[leaving_row] = subset;
  costs_[leaving_row] = cost;
  update_duals();
}

void RestrictedMasterLp::update_duals() {
  duals_.fill(0);
  for (size_t row = 0; row < row_count_; ++row) {
    for (size_t j = 0; j < row_count_; ++j) duals_[j] += costs_[row] * inverse_[row][j];
  }
}

}  // namespace pgc::kmeans
