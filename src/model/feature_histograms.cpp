#include "model/feature_histograms.h"

#include <cmath>

#include "runtime/parallel.h"

namespace pgc {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
// One cache line of a row. Each block of features has its own counters, so blocks can run in parallel.
constexpr size_t kFeaturesPerBlock = 8;
constexpr size_t kRowsPerTile = 256;

// Between two consecutive thresholds, all values are in the same bin, on the same side of the training range
// and of the usual magnitudes, and either all zero or all nonzero.
Buffer<double> compute_thresholds(const FeatureDistribution& training) {
  Buffer<double> thresholds = training.bins;
  const auto add_closed_range = [&](double lower, double upper) {
    for (const double threshold : {std::nextafter(lower, -kUnbounded), upper}) {
      if (threshold >= training.min && threshold < training.max) thresholds.push_back(threshold);
    }
  };
  if (std::isnan(training.min) || std::isnan(training.max)) return thresholds;
  thresholds.push_back(std::nextafter(training.min, -kUnbounded));
  thresholds.push_back(training.max);
  add_closed_range(0, 0);
  add_closed_range(training.low_magnitude, training.high_magnitude);
  add_closed_range(-training.high_magnitude, -training.low_magnitude);
  std::ranges::sort(thresholds);
  thresholds.resize(std::ranges::unique(thresholds).begin() - thresholds.begin());
  return thresholds;
}

}  // namespace

FeatureHistograms::FeatureHistograms(const Encoding& encoding, std::span<const FeatureDistribution> training)
    : encoding_(encoding),
      training_(training),
      layouts_(training.size()),
      memory_(training.size() * (sizeof(Layout) + sizeof(BinnedFeatures))),
      deviations_(training.size()) {
  size_t total_interval_count = 0;
  for_each_index({0, layouts_.size()}, 1024, [&](size_t f) {
    Layout& layout = layouts_[f];
    if (const CategoryLevels* levels = encoding.get_features()[f].levels.get()) {
      // The binned levels, the other levels, and the unseen values.
      const Buffer<double>& bins = training[f].bins;
      layout.interval_count = bins.size() + 3;
      layout.level_intervals.assign(levels->size() + 1, bins.size() + 1);
      layout.level_intervals[0] = bins.size() + 2;
      for (size_t bin = 0; bin < bins.size(); ++bin)
        layout.level_intervals[static_cast<size_t>(bins[bin]) + 1] = bin + 1;
    } else {
      layout.thresholds = compute_thresholds(training[f]);
      layout.interval_count = layout.thresholds.size() + 2;
    }
    layout.first_index = std::exchange(total_interval_count, total_interval_count + layout.interval_count);
  });
  row_counts_.assign(total_interval_count, 0);
  for (size_t begin = 0; begin < layouts_.size(); begin += kFeaturesPerBlock)
    blocks_.push_back(make_block({begin, std::min(layouts_.size(), begin + kFeaturesPerBlock)}));
}

BinnedFeatures FeatureHistograms::make_block(IndexRange features) const {
  size_t threshold_count = 0;
  for (size_t f = features.begin; f < features.end; ++f)
    threshold_count = std::max(threshold_count, layouts_[f].thresholds.size());
  BinnedFeatures block{features,
                       Matrix(threshold_count, features.size(), kUnbounded),
                       {},
                       Buffer<double>(features.size(), kUnbounded),
                       Buffer<double>(features.size(), -kUnbounded)};
  for (size_t f = features.begin; f < features.end; ++f) {
    block.origins.push_back(encoding_.get_features()[f].mean);
    for (size_t i = 0; i < layouts_[f].thresholds.size(); ++i)
      block.thresholds[i][f - features.begin] = layouts_[f].thresholds[i];
  }
  return block;
}

void FeatureHistograms::add_rows(const FeatureTable& batch, std::span<const uint32_t> rows) {
  if (batch.has_weights() && weights_.size() == 0) weights_ = ReproducibleSums(row_counts_.size());
  parallel_for(blocks_.size(), 16 * kFeaturesPerBlock * rows.size(),
               [&](size_t block_index) { add_block(batch, rows, blocks_[block_index]); });
}

void FeatureHistograms::add_block(const FeatureTable& batch, std::span<const uint32_t> rows,
                                  BinnedFeatures& block) {
  const IndexRange features = block.features;
  const size_t stride = features.size();
  const auto get_unseen_count = [&](size_t f) {
    return row_counts_[layouts_[f].first_index + layouts_[f].interval_count - 1];
  };
  std::array<uint64_t, kFeaturesPerBlock> previous_unseen_counts{};
  for (size_t f = features.begin; f < features.end; ++f)
    previous_unseen_counts[f - features.begin] = get_unseen_count(f);

  Buffer<int64_t> intervals(std::min(kRowsPerTile, rows.size()) * stride);
  Buffer<double> deviations(intervals.size());
  Matrix scratch(0, kRowsPerTile);
  InterruptPoller poller;
  for (size_t begin = 0; begin < rows.size(); begin += kRowsPerTile) {
    const std::span<const uint32_t> tile = rows.subspan(begin, std::min(kRowsPerTile, rows.size() - begin));
    bin_values(batch, tile, block, intervals.data(), deviations.data());
    for (size_t column = 0; column < stride; ++column) {
      const size_t f = features.begin + column;
      const Layout& layout = layouts_[f];
      if (const CategoryLevels* levels = encoding_.get_features()[f].levels.get()) {
        for (size_t i = 0; i < tile.size(); ++i) {
          const double code = batch[tile[i]][f];
          intervals[i * stride + column] =
              is_missing_value(code)
                  ? 0
                  : layout.level_intervals[static_cast<size_t>(levels->find_level(code) + 1)];
        }
      }
      uint64_t* counts = &row_counts_[layout.first_index];
      const int64_t* interval = &intervals[column];
      for (size_t i = 0; i < tile.size(); ++i) ++counts[interval[i * stride]];
      if (!batch.has_weights()) continue;
      add_weights(batch, tile, layout, interval, stride, scratch);
      for (size_t i = 0; i < tile.size(); ++i) deviations[i * stride + column] *= batch.get_weight(tile[i]);
    }
    deviations_.add_rows(features.begin, {deviations.data(), tile.size() * stride}, stride);
    poller.add_cost(32 * tile.size() * stride);
  }

  for (size_t f = features.begin; f < features.end; ++f) {
    if (encoding_.get_features()[f].is_categorical() &&
        get_unseen_count(f) > previous_unseen_counts[f - features.begin])
      layouts_[f].unseen.merge(find_unseen_categories(encoding_, batch, f));
  }
}

// Groups the weights by interval first, since adding them one at a time is several times slower.
void FeatureHistograms::add_weights(const FeatureTable& batch, std::span<const uint32_t> rows,
                                    const Layout& layout, const int64_t* intervals, size_t stride,
                                    Matrix& scratch) {
  scratch.resize_rows(layout.interval_count);
  Buffer<size_t> sizes(layout.interval_count, 0);
  for (size_t i = 0; i < rows.size(); ++i) {
    const int64_t interval = intervals[i * stride];
    scratch[interval][sizes[interval]++] = batch.get_weight(rows[i]);
  }
  for (size_t interval = 1; interval < layout.interval_count; ++interval)
    weights_.add_rows(layout.first_index + interval, {scratch[interval], sizes[interval]}, 1);
}

FeatureHistogram FeatureHistograms::get_histogram(size_t feature_index) const {
  const Layout& layout = layouts_[feature_index];
  const FeatureDistribution& training = training_[feature_index];
  const BinnedFeatures& block = blocks_[feature_index / kFeaturesPerBlock];
  FeatureHistogram histogram{.intervals = {},
                             .min = block.min_values[feature_index % kFeaturesPerBlock] + 0.0,
                             .max = block.max_values[feature_index % kFeaturesPerBlock] + 0.0};
  for (size_t i = 0; i + 1 < layout.interval_count; ++i) {
    const size_t index = layout.first_index + i + 1;
    FeatureHistogram::Interval interval{
        .upper_edge = i < layout.thresholds.size() ? layout.thresholds[i] : kUnbounded,
        .bin = i,
        .is_unseen = i + 2 == layout.interval_count,
        .row_count = row_counts_[index],
        .weight = weights_.size() > 0 ? weights_.get_total(index) : static_cast<double>(row_counts_[index])};
    if (!encoding_.get_features()[feature_index].is_categorical()) {
      interval.bin = std::ranges::lower_bound(training.bins, interval.upper_edge) - training.bins.begin();
      interval.is_unseen = interval.upper_edge < training.min || interval.upper_edge > training.max;
    }
    histogram.intervals.push_back(interval);
    histogram.row_count += interval.row_count;
    histogram.weight += interval.weight;
  }
  histogram.mean_deviation = deviations_.get_total(feature_index) / histogram.weight;
  return histogram;
}

}  // namespace pgc
