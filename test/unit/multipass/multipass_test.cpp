// Tests fit_multipass with passes over an in-memory matrix.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ranges>

#include "model/model_io.h"
#include "multipass/multipass_fit.h"
#include "multipass/step_aggregate.h"
#include "runtime/execution_context.h"
#include "support.h"

namespace pgc {
namespace {

constexpr size_t kRowCount = 6000;
constexpr size_t kFeatureCount = 3;
constexpr size_t kSmallSampleSize = 600;

// Aggregates each part of the rows separately and merges the serialized states, as parallel workers do.
class InMemoryPassExecutor final : public PassExecutor {
 public:
  struct Options {
    // Replaces the capacity of each SamplingPlan, which otherwise depends on the memory budget.
    size_t sample_size;
    size_t part_count = 1;
    size_t batch_size = 256;
  };

  // Pass i reads rows_by_pass[i], or the last matrix if there are more passes than matrices.
  InMemoryPassExecutor(std::vector<Matrix> rows_by_pass, Options options)
      : rows_by_pass_(std::move(rows_by_pass)), options_(options) {}

  bool is_sharded() const override { return false; }

  FeatureTable make_table() override {
    return test::make_table(Matrix(1, kFeatureCount, 0.0), {1}).select_rows({});
  }

  Buffer<char> run_sampling_pass(const SamplingPlan& plan) override {
    SamplingPlan resized_plan = plan;
    resized_plan.settings.capacity = options_.sample_size;
    return run_pass([&] { return std::make_unique<SampleAggregate>(resized_plan); });
  }

  Buffer<char> run_step_pass(std::string_view model_bytes, size_t /*state_bytes*/) override {
    const auto model = std::make_shared<const Model>(Model::load(decode_binary(model_bytes)));
    return run_pass([&] { return std::make_unique<StepAggregate>(model, hash_bytes(model_bytes)); });
  }

  void run_local_pass(AggregateState& state) override { state.add(test::make_table(get_next_rows())); }

  size_t get_pass_count() const { return pass_count_; }

 private:
  const Matrix& get_next_rows() { return rows_by_pass_[std::min(pass_count_++, rows_by_pass_.size() - 1)]; }

  Buffer<char> run_pass(const std::function<std::unique_ptr<AggregateState>()>& make_state) {
    const Matrix& rows = get_next_rows();
    if (rows.row_count() == 0) return {};
    const size_t part_size = (rows.row_count() + options_.part_count - 1) / options_.part_count;
    std::unique_ptr<AggregateState> merged_state;
    for (const auto part : std::views::iota(0UZ, rows.row_count()) | std::views::chunk(part_size)) {
      const std::unique_ptr<AggregateState> state = make_state();
      for (const auto batch : part | std::views::chunk(options_.batch_size))
        state->add(test::make_table(test::permute_rows(rows, std::ranges::to<std::vector>(batch))));
      const Buffer<char> bytes = state->serialize();
      if (merged_state) {
        merged_state->merge(bytes);
      } else {
        merged_state = AggregateState::deserialize(bytes);
      }
    }
    return merged_state->serialize();
  }

  std::vector<Matrix> rows_by_pass_;
  Options options_;
  size_t pass_count_ = 0;
};

// Rounding to multiples of 0.25 produces duplicate rows.
Matrix make_rows() { return test::make_blobs(kRowCount, kFeatureCount, 4, 1, 0.25); }

// With the outlier, a sample that omits rows requires a second sampling pass.
Matrix make_rows_with_outlier() {
  Matrix rows = make_rows();
  rows[0][0] = 200;
  return rows;
}

// The parameter is the method's name.
class Multipass : public testing::TestWithParam<std::string> {
 protected:
  static std::string format_method() { return concat(R"({"method": ")", GetParam(), R"(", "k": 4})"); }

  static Model fit_model(PassExecutor& executor) {
    const ExecutionContext context(2);
    NoticeCollector notices;
    return fit_multipass(executor, test::parse_method_spec(format_method()), notices).value();
  }

  static Model fit_model(const Matrix& rows, InMemoryPassExecutor::Options options) {
    InMemoryPassExecutor executor({rows}, options);
    return fit_model(executor);
  }
};

TEST_P(Multipass, ModelIsIndependentOfRowOrderAndPartitioning) {
  for (const Matrix& rows : {make_rows(), make_rows_with_outlier()}) {
    for (const size_t sample_size : {kSmallSampleSize, kRowCount}) {
      const std::string expected = test::serialize_model(fit_model(rows, {.sample_size = sample_size}));
      for (const size_t part_count : {1, 2, 23}) {
        SCOPED_TRACE(concat("sample_size = ", sample_size, ", part_count = ", part_count));
        const Matrix shuffled_rows = test::permute_rows(rows, test::make_permutation(kRowCount, part_count));
        const Model actual = fit_model(
            shuffled_rows, {.sample_size = sample_size, .part_count = part_count, .batch_size = 97});
        EXPECT_EQ(test::serialize_model(actual), expected);
      }
    }
  }
}

TEST_P(Multipass, CompleteSampleMatchesInMemoryClusters) {
  const Matrix rows = make_rows();
  const FeatureTable table = test::make_table(rows);
  const PipelineResult expected = test::run_clustering(table, format_method());
  const Model actual = fit_model(rows, {.sample_size = kRowCount, .part_count = 3});

  NoticeCollector notices;
  EXPECT_EQ(test::get_cluster_numbers(score_table(actual, table, OutputLevel::cluster, notices)),
            test::get_cluster_numbers(expected.assignments));
  const std::vector<Cluster>& expected_clusters = expected.model.value().get_clusters();
  ASSERT_EQ(actual.get_clusters().size(), expected_clusters.size());
  for (const auto& [cluster, expected_cluster] : std::views::zip(actual.get_clusters(), expected_clusters)) {
    EXPECT_EQ(cluster.size, expected_cluster.size);
    EXPECT_TRUE(std::ranges::equal(cluster.center, expected_cluster.center));
  }
}

TEST_P(Multipass, SmallSampleApproximatesInMemoryObjective) {
  const Matrix rows = make_rows();
  const double expected =
      test::run_clustering(test::make_table(rows), format_method()).model.value().get_summary().objective;
  const Model actual = fit_model(rows, {.sample_size = kSmallSampleSize, .part_count = 3});
  EXPECT_NEAR(actual.get_summary().objective, expected, 1e-3 * std::abs(expected));
  EXPECT_EQ(actual.get_summary().row_counts.fitted_count, kRowCount);
  EXPECT_EQ(actual.get_summary().path, ExecutionPath::streamed);
}

TEST_P(Multipass, SourceChangeBeforeAnyLaterPassRaisesError) {
  const Matrix rows = make_rows_with_outlier();
  InMemoryPassExecutor constant_executor({rows}, {.sample_size = kSmallSampleSize});
  fit_model(constant_executor);
  // Two sampling passes and at least two step passes.
  ASSERT_GE(constant_executor.get_pass_count(), 4UZ);

  Matrix updated_rows = rows;
  updated_rows[1][1] += 0.25;
  Matrix extended_rows = rows;
  extended_rows.add_row(rows[1]);
  for (const Matrix& changed_rows : {updated_rows, extended_rows, Matrix(0, kFeatureCount)}) {
    for (size_t pass_index = 1; pass_index < constant_executor.get_pass_count(); ++pass_index) {
      SCOPED_TRACE(concat("pass_index = ", pass_index, ", row_count = ", changed_rows.row_count()));
      std::vector<Matrix> rows_by_pass(pass_index, rows);
      rows_by_pass.push_back(changed_rows);
      InMemoryPassExecutor executor(std::move(rows_by_pass), {.sample_size = kSmallSampleSize});
      EXPECT_THAT([&] { fit_model(executor); },
                  testing::Throws<Error>(testing::Property(&Error::get_code, ErrorCode::data_exception)));
      EXPECT_EQ(executor.get_pass_count(), pass_index + 1);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Methods, Multipass, testing::Values("kmeans", "em"),
                         [](const auto& test_info) { return test_info.param; });

}  // namespace
}  // namespace pgc
