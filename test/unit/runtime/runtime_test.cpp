#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "runtime/parallel.h"
#include "runtime/sort.h"
#include "support.h"

namespace pgc {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class ResourceLimits : public testing::Test {
 protected:
  void TearDown() override {
    budget::set_statement_limit(size_t{1} << 60);
    budget::set_server_limit(size_t{1} << 60);
    budget::attach_shared_counter(nullptr);
    set_host_callbacks({});
  }
};

TEST(Buffer, PreservesContentsAndReleasesMemory) {
  const size_t before = budget::get_reserved_bytes();
  {
    Buffer<uint64_t> values;
    for (uint64_t i = 0; i < 3'000'000; ++i) values.push_back(i);
    values.shrink_to_fit();
    EXPECT_GE(budget::get_reserved_bytes() - before, values.size() * sizeof(uint64_t));
    EXPECT_EQ(std::accumulate(values.begin(), values.end(), uint64_t{0}),
              uint64_t{3'000'000} * 2'999'999 / 2);
  }
  EXPECT_EQ(budget::get_reserved_bytes(), before);
}

TEST_F(ResourceLimits, ErrorNamesExceededSetting) {
  std::atomic<int64_t> server_bytes{int64_t{90} << 20};
  budget::attach_shared_counter(&server_bytes);
  budget::set_statement_limit(size_t{50} << 20);
  budget::set_server_limit(size_t{100} << 20);
  EXPECT_THAT([] { Buffer<char>(size_t{60} << 20); },
              ThrowsMessage<Error>(HasSubstr("cluster.max_memory is 50 MB")));
  EXPECT_THAT([] { Buffer<char>(size_t{20} << 20); },
              ThrowsMessage<Error>(HasSubstr("other sessions hold 90 MB")));
  budget::attach_shared_counter(nullptr);
  EXPECT_EQ(server_bytes, int64_t{90} << 20);
}

TEST_F(ResourceLimits, FailedAllocationLeaksNoMemory) {
  const FeatureTable table = test::make_table(test::make_blobs(3000, 4, 5, 1));
  const auto spec = test::parse_method_spec(R"({"method": "kmeans", "k": 5})");
  const ExecutionContext context(2);
  const size_t before = budget::get_reserved_bytes();
  size_t failure_count = 0;
  for (size_t headroom = 1000; headroom < 2'000'000; headroom += headroom / 8) {
    budget::set_statement_limit(before + headroom);
    try {
      NoticeCollector notices;
      fit_predict(table, spec, OutputLevel::memberships, notices);
    } catch (const Error& error) {
      EXPECT_EQ(error.get_code(), ErrorCode::out_of_memory);
      ++failure_count;
    }
    EXPECT_EQ(budget::get_reserved_bytes(), before);
  }
  EXPECT_GT(failure_count, 20);
}

std::atomic<size_t> iteration_count{0};

TEST_F(ResourceLimits, WorkersPauseDuringInterruptAndStopIfItThrows) {
  static size_t interrupts = 0;
  set_host_callbacks({.is_interrupt_pending = [] { return iteration_count > 1000; },
                      .handle_interrupt =
                          [] {
                            const size_t count_at_interrupt = iteration_count;
                            for (int i = 0; i < 100; ++i) sched_yield();
                            EXPECT_EQ(iteration_count, count_at_interrupt);
                            if (++interrupts % 5 == 0) throw Error(ErrorCode::internal, "cancelled");
                          }});
  const ExecutionContext context(4);
  const auto run_forever = [] {
    run_parallel_tasks(4, [](size_t) {
      for (;; check_for_interrupts()) ++iteration_count;
    });
  };
  EXPECT_THAT(run_forever, ThrowsMessage<Error>(HasSubstr("cancelled")));
}

TEST(Parallel, WorkerErrorPropagatesAndPoolRemainsUsable) {
  const ExecutionContext context(3);
  const auto run_failing_tasks = [] {
    run_parallel_tasks(100, [](size_t i) {
      if (i == 57) throw Error(ErrorCode::data_exception, "task 57");
    });
  };
  EXPECT_THAT(run_failing_tasks, ThrowsMessage<Error>(HasSubstr("task 57")));
  EXPECT_EQ(parallel_sum(1'000'000, 8, [](size_t i) { return static_cast<double>(i); }), 499'999'500'000.0);
}

TEST(Sort, LongKeysOfAnySpreadMatchTheStandardSort) {
  const ExecutionContext context(2);
  SplitMix64 random(3);
  for (const uint64_t mask : {~uint64_t{0}, uint64_t{0xFF00}, uint64_t{0}, uint64_t{1} << 63 | 0xFFFFF}) {
    std::vector<uint64_t> keys(600'000);
    for (uint64_t& key : keys) key = random.next_uint64() & mask;
    std::vector<uint64_t> expected = keys;
    std::ranges::sort(expected);
    sort_keys(keys);
    EXPECT_TRUE(keys == expected);
  }
}

RC_GTEST_PROP(Sort, AscendingOrderIsStable, (const std::vector<int8_t>& steps, bool close)) {
  std::vector<double> values;
  for (const int8_t step : steps) values.push_back(close ? 1e15 + step : step / 7.0);
  std::vector<uint32_t> expected(values.size());
  std::iota(expected.begin(), expected.end(), 0);
  std::ranges::stable_sort(expected, {}, [&](uint32_t i) { return values[i]; });
  RC_ASSERT(std::ranges::equal(argsort(values.data(), values.size()), expected));
}

}  // namespace
}  // namespace pgc
