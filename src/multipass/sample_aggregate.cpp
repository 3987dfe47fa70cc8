// The sample contains the rows drawn by the priority sample, the representative rows, and in a first pass the
// heavy hitters. Each of these sets depends only on the multiset of rows.
#include "multipass/sample_aggregate.h"

#include <cmath>

#include "model/training_distribution.h"
#include "multipass/memory_plan.h"
#include "preprocessing/feature_checks.h"
#include "runtime/limits.h"

namespace pgc {

namespace {

using Entry = PrioritySample::Entry;

// A sample is shrunk when it has grown by this many rows.
size_t get_slack(size_t row_count) { return row_count / 4; }

// The sketch takes its indices from all 64 bits.
uint64_t get_sketch_hash(const Entry& entry) { return mix64(entry.hash); }

}  // namespace

SampleAggregate::SampleAggregate(SamplingPlan plan, bool is_float32) {
  start_pass(std::move(plan), is_float32);
}

SampleAggregate::SampleAggregate(std::shared_ptr<const MethodSpec> spec, std::optional<size_t> sample_size)
    : spec_(std::move(spec)), sample_size_(sample_size) {}

SampleAggregate::SampleAggregate(std::span<const char> bytes) {
  ByteReader reader(bytes);
  ByteReader::require_valid(reader.read_value<Kind>() == Kind::overview);
  plan_ = SamplingPlan(reader);
  counts_ = reader.read_value<Counts>();
  ByteReader::require_valid(std::max({counts_.checksum.row_count, counts_.fitted_count,
                                      counts_.skipped_count}) <= ReproducibleSums::kMaxTermCount);
  statistics_ = FeatureStatistics(reader, get_feature_count());
  row_counts_ = CountMinSketch(reader);
  for_each_index({0, reader.read_value<uint64_t>()}, 256, [&](size_t) {
    const Buffer<char> text = reader.read_array<char>();
    texts_.add({text.data(), text.size()});
  });
  sample_ = PrioritySample(reader, get_feature_count());
  representatives_ = RepresentativeRows(plan_);
  offer_representatives(sample_);
}

void SampleAggregate::finish_pass() {
  shrink_sample();
  sample_.truncate(sample_.size());
}

Buffer<char> SampleAggregate::serialize() {
  finish_pass();
  ByteWriter writer;
  writer.write_value(Kind::overview);
  plan_.write(writer);
  writer.write_value(counts_);
  statistics_.write(writer);
  row_counts_.write(writer);
  writer.write_value(uint64_t{texts_.get_texts().size()});
  for (const std::string& text : texts_.get_texts()) writer.write_array<char>(text);
  // The largest part comes last, or the buffer would grow to twice its size.
  sample_.write(writer);
  return std::move(writer.bytes);
}

void SampleAggregate::start_pass(SamplingPlan plan, bool is_float32) {
  plan_ = std::move(plan);
  statistics_ = FeatureStatistics(get_feature_count());
  if (plan_.settings.previous_pass_count == 0) row_counts_ = CountMinSketch(plan_.settings.capacity);
  sample_ = PrioritySample(get_feature_count(), is_float32);
  representatives_ = RepresentativeRows(plan_);
  const size_t row_count = plan_.settings.capacity +
                           RepresentativeRows::estimate_count(get_feature_count(), plan_.settings.capacity);
  // The last term is for one batch.
  sample_.reserve_float32_rows(row_count + get_slack(row_count) + row_count / 8);
}

void SampleAggregate::require_feature_count(size_t row_feature_count) const {
  if (row_feature_count == get_feature_count()) return;
  throw Error(
      ErrorCode::data_exception,
      concat("rows have different numbers of features: ", get_feature_count(), " and ", row_feature_count));
}

void SampleAggregate::offer_representatives(const PrioritySample& sample) {
  for_each_index({0, sample.size()}, 16 + 8 * get_feature_count(), [&](size_t row) {
    const Entry entry = sample.get_entry(row);
    representatives_.offer_row(entry.values, entry.hash);
  });
}

bool SampleAggregate::is_heavy_hitter(double row_count) const {
  return row_count >= row_counts_.get_heavy_hitter_fraction() * static_cast<double>(counts_.fitted_count);
}

// A global heavy hitter is also one in some partition of the rows, from its last occurrence there onward, so
// it is retained.
bool SampleAggregate::is_heavy_hitter(const Entry& entry) const {
  return !row_counts_.empty() && is_heavy_hitter(row_counts_.get_upper_bound(get_sketch_hash(entry)));
}

void SampleAggregate::add(const FeatureTable& input) {
  if (input.row_count() == 0) return;
  if (const auto spec = std::exchange(spec_, nullptr))
    start_pass(
        {*spec, input,
         sample_size_ ? *sample_size_ : compute_aggregate_sample_size(*spec, input.feature_count(), true)});
  require_feature_count(input.feature_count());
  const std::optional<FeatureTable> masked = mask_missing_values(input, plan_.missing_ranges);
  const FeatureTable& batch = masked ? *masked : input;
  const TableStatistics table_statistics(batch, plan_.settings.missing, plan_.settings.metric);
  counts_.skipped_count += table_statistics.skipped_count;
  counts_.zero_norm_count += table_statistics.zero_norm_count;
  statistics_.add(batch, table_statistics, plan_);

  for_each_index({0, batch.row_count()}, 128 + 16 * get_feature_count(), [&](size_t row) {
    const uint64_t hash = mix64(counts_.checksum.add_row(batch, row) + plan_.settings.seed);
    if (table_statistics.row_statuses[row] != RowStatus::fitted) return;
    Entry entry{.values = batch[row],
                .weight = batch.get_weight(row),
                .count = 1,
                .importance = batch.get_weight(row),
                .hash = hash >> (64 - PrioritySample::kHashBits)};
    entry.importance *= plan_.compute_importance(entry.values, get_sketch_hash(entry));
    ++counts_.fitted_count;
    if (!row_counts_.empty()) row_counts_.add(get_sketch_hash(entry));
    if (representatives_.offer_row(entry.values, entry.hash) || sample_.is_drawn(entry) ||
        is_heavy_hitter(entry))
      sample_.add(entry);
  });
  const size_t target_size = std::max<size_t>(plan_.settings.capacity, size_after_shrink_);
  const size_t slack = get_slack(target_size);
  if (sample_.size() > target_size + slack ||
      texts_.get_texts().size() > sample_.size() * get_feature_count() + slack)
    shrink_sample();
}

void SampleAggregate::shrink_sample() {
  sample_.shrink(plan_.settings.capacity, [&](const Entry& entry) {
    return representatives_.offer_row(entry.values, entry.hash) || is_heavy_hitter(entry);
  });
  size_after_shrink_ = sample_.size();
  if (texts_.get_texts().empty()) return;
  StringDictionary used;
  for_each_index({0, sample_.size()}, 32 * get_feature_count(), [&](size_t row) {
    for (const double code : std::span(sample_.get_entry(row).values, get_feature_count())) {
      if (const std::string* text = texts_.find(code)) used.add(*text);
    }
  });
  texts_ = std::move(used);
}

void SampleAggregate::merge(std::span<const char> bytes) {
  SampleAggregate other(bytes);
  if (other.get_feature_count() == 0) return;
  if (get_feature_count() == 0) {
    *this = std::move(other);
    return;
  }
  require_feature_count(other.get_feature_count());
  if (!plan_.is_compatible(other.plan_)) {
    throw Error(ErrorCode::invalid_parameter, "cannot merge overviews of different methods or sampling plans",
                "Use the same method or plan for all rows of a pass.");
  }
  plan_.settings.capacity = std::min(plan_.settings.capacity, other.plan_.settings.capacity);
  counts_.checksum.merge(other.counts_.checksum);
  counts_.fitted_count += other.counts_.fitted_count;
  counts_.skipped_count += other.counts_.skipped_count;
  counts_.zero_norm_count += other.counts_.zero_norm_count;
  statistics_.merge(other.statistics_);
  row_counts_.merge(other.row_counts_);
  offer_representatives(other.sample_);
  sample_.merge(other.sample_);
  for (const std::string& text : other.texts_.get_texts()) texts_.add(text);
  shrink_sample();
}

bool SampleAggregate::has_skewed_row_counts() const {
  if (row_counts_.empty()) return false;
  if (is_heavy_hitter(row_counts_.get_max_counter())) return true;
  const CountMinSketch::Noise noise = row_counts_.estimate_noise();
  if (row_counts_.get_max_counter() < noise.median + 8 * noise.stddev) return false;
  ReproducibleSums distinct_count(1);
  for_each_index({0, sample_.size()}, 64, [&](size_t row) {
    const Entry entry = sample_.get_entry(row);
    if (sample_.is_drawn(entry)) distinct_count.add(0, 1 / sample_.compute_probability(entry));
  });
  // Kish's design effect: the factor by which unequal counts raise the variance of an estimate.
  const double design_effect = distinct_count.get_total(0) * row_counts_.estimate_second_moment() /
                               std::pow(static_cast<double>(counts_.fitted_count), 2);
  return design_effect > 2;
}

std::optional<SamplingPlan> SampleAggregate::plan_next_pass() const {
  // A third pass handles outliers in a feature whose variance the first pass could not compute.
  if (contains_all_rows() || plan_.settings.previous_pass_count >= 2) return std::nullopt;
  const bool is_first_pass = plan_.settings.previous_pass_count == 0;
  const auto capacity = static_cast<double>(plan_.settings.capacity);
  // A sample can miss a group of 3 / capacity of the rows. Below this squared standard score, such a group
  // contributes under 0.1% of a feature's variance. Normally distributed data stays below 50.
  const double outlier_threshold = std::max(50.0, capacity / 3000);
  constexpr double kMinRowsPerFeature = 1000;

  SamplingPlan next = plan_;
  ++next.settings.previous_pass_count;
  bool is_needed = has_skewed_row_counts();
  if (is_needed) {
    next.row_counts = row_counts_;
    next.row_count_noise = row_counts_.estimate_noise();
  }
  for (size_t j = 0; j < get_feature_count(); ++j) {
    const auto [population, present_fraction, is_ill_conditioned] = statistics_.compute_result(j, plan_);
    SamplingPlan::FeaturePlan& feature = next.features[j];
    if (present_fraction > 0) feature.rarity = std::floor(1 / present_fraction);
    is_needed |= is_first_pass && feature.rarity >= 2 && capacity * present_fraction < kMinRowsPerFeature;
    if (feature.max_level_count > 0 || !std::isfinite(population.mean)) continue;
    const double precision = 1 / (population.stddev * population.stddev);
    feature.origin = population.mean;
    feature.precision = std::isfinite(precision) ? precision : 0;
    const double max_deviation = std::max(population.max - population.mean, population.mean - population.min);
    const bool has_outliers =
        max_deviation * max_deviation * feature.precision * plan_.get_score_factor() > outlier_threshold;
    is_needed |= (is_first_pass && is_ill_conditioned) || (has_outliers && plan_.features[j].precision == 0);
  }
  if (!is_needed) return std::nullopt;
  return next;
}

void SampleAggregate::report_skipped_rows(const FeatureTable& sample, MissingPolicy policy,
                                          NoticeCollector& notices) const {
  const bool skips_rows = policy == MissingPolicy::skip || policy == MissingPolicy::error;
  TableStatistics table_statistics(sample, MissingPolicy::skip, plan_.settings.metric);
  table_statistics.skipped_count = counts_.skipped_count;
  table_statistics.zero_norm_count = counts_.zero_norm_count;
  for (size_t c = 0; c < sample.get_columns().size() && skips_rows; ++c) {
    const Column& column = sample.get_columns()[c];
    for (size_t e = 0; e < column.feature_count; ++e)
      table_statistics.missing_counts[c] = std::max(
          table_statistics.missing_counts[c], statistics_.get_missing_count(column.first_feature_index + e));
    if (policy == MissingPolicy::error && table_statistics.missing_counts[c] > 0)
      throw_missing_in_column(sample, c);
  }
  notices.add_skipped_rows(sample, table_statistics);
}

void SampleAggregate::move_sample_to(FeatureTable& table) {
  const auto add_row = [&](const double* values, double weight) {
    table.add_row(std::min(limits::kMaxWeight, weight));
    if (table.is_float32()) {
      return table.write_cells(0, get_feature_count(), [&]<class T>(T* cells) {
        std::transform(values, values + get_feature_count(), cells,
                       [](double value) { return static_cast<T>(value); });
      });
    }
    std::copy_n(values, get_feature_count(), table.get_last_row());
    for (size_t c = 0; c < table.get_columns().size() && !texts_.get_texts().empty(); ++c) {
      const Column& column = table.get_columns()[c];
      const std::string* text = column.is_text() ? texts_.find(values[column.first_feature_index]) : nullptr;
      if (text != nullptr) table.set_text(c, *text);
    }
  };
  // If all rows fit, each is restored individually, which gives the same model as an in-memory fit. Otherwise
  // a repeated row becomes two rows, so that no feature is mistaken for an identifier, which an element of a
  // vector never is.
  const size_t max_copy_count = contains_all_rows() && counts_.fitted_count <= plan_.settings.capacity
                                    ? counts_.fitted_count
                                : table.is_float32() ? 1
                                                     : 2;
  const double counter_noise = row_counts_.empty() ? 0 : row_counts_.estimate_noise().median;
  InterruptPoller poller;
  // Moving the rows from the end frees the sample while the table grows.
  const size_t rows_per_truncation = std::max<size_t>(256, sample_.size() / 8);
  for (size_t row = sample_.size(); row-- > 0;) {
    if (sample_.size() - row > rows_per_truncation) sample_.truncate(row + 1);
    const Entry entry = sample_.get_entry(row);
    double count = entry.count;
    double weight = entry.weight;
    if (!representatives_.offer_row(entry.values, entry.hash)) {
      if (!is_heavy_hitter(entry)) {
        weight /= sample_.compute_probability(entry);
      } else if (!sample_.is_drawn(entry)) {
        count = std::max(1.0, row_counts_.get_upper_bound(get_sketch_hash(entry)) - counter_noise);
      }
    }
    const size_t copy_count = std::min(static_cast<size_t>(count), max_copy_count);
    for (size_t copy = 0; copy < copy_count; ++copy) {
      add_row(entry.values, weight * (count / static_cast<double>(copy_count)));
      poller.add_cost(64 + 16 * get_feature_count());
    }
  }
  sample_ = PrioritySample();
}

std::optional<Model> SampleAggregate::fit(
    FeatureTable sample, const std::shared_ptr<const MethodSpec>& spec, NoticeCollector& notices,
    const std::function<std::optional<Model>(FeatureTable)>& fit_rows) && {
  const MissingPolicy policy = spec->get_preprocessing_options().missing;
  require_feature_count(sample.feature_count());
  report_skipped_rows(sample, policy, notices);
  const bool has_all_rows = contains_all_rows();
  move_sample_to(sample);

  Buffer<PopulationStatistics> populations;
  Buffer<size_t> value_counts;
  for (size_t j = 0; j < get_feature_count(); ++j) {
    auto [population, present_fraction, is_ill_conditioned] = statistics_.compute_result(j, plan_);
    if (policy == MissingPolicy::mean) population.stddev *= std::sqrt(present_fraction);
    populations.push_back(population);
    value_counts.push_back(counts_.checksum.row_count - statistics_.get_missing_count(j));
  }
  if (!has_all_rows) sample.set_population(std::move(populations));
  sample.merge_equal_texts();
  validate_feature_columns(sample, spec->get_preprocessing_options(), value_counts);
  std::optional<Model> model =
      fit_rows ? fit_rows(std::move(sample)) : refit_predict(std::move(sample), spec, {}, notices).model;
  if (!model) return std::nullopt;
  // The sample has no skipped rows.
  auto training = std::make_shared<TrainingDistributions>(*model->get_training_distributions());
  for (size_t j = 0; j < get_feature_count(); ++j) {
    const CategoryLevels* levels = model->get_encoding().get_features()[j].levels.get();
    if (levels == nullptr || !levels->has_missing_level())
      training->set_missing_share(j, statistics_.get_missing_count(j), counts_.checksum.row_count);
  }
  model->set_training_distributions(std::move(training));
  return model;
}

}  // namespace pgc
