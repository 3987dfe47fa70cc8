#include "linalg/reproducible_sums.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>
#include <vector>

namespace pgc {
namespace {

// Adds the terms round-robin to `part_count` sums, and merges those.
double compute_total(const std::vector<double>& terms, size_t part_count) {
  std::vector parts(part_count, ReproducibleSums(1));
  for (size_t i = 0; i < terms.size(); ++i) parts[i % part_count].add(0, terms[i]);
  ReproducibleSums merged(1);
  for (const ReproducibleSums& part : parts) merged.merge(part);
  EXPECT_TRUE(merged.get_state().is_valid());
  return merged.get_total(0);
}

TEST(ReproducibleSums, TotalIsAccurateAndIndependentOfOrderAndGrouping) {
  std::mt19937_64 random(1);
  for (const int exponent_range : {1, 30, 100, 1000}) {
    std::vector<double> terms;
    long double expected = 0;
    double largest = 0;
    for (size_t i = 0; i < 200; ++i) {
      terms.push_back(std::ldexp(std::uniform_real_distribution(-1.0, 1.0)(random),
                                 std::uniform_int_distribution(-exponent_range, exponent_range)(random)));
      expected += terms.back();
      largest = std::max(largest, std::abs(terms.back()));
    }
    const double total = compute_total(terms, 1);
    EXPECT_NEAR(total, static_cast<double>(expected), 200 * 0x1p-52 * largest);
    for (const size_t part_count : {1, 2, 7, 200}) {
      std::ranges::shuffle(terms, random);
      EXPECT_EQ(compute_total(terms, part_count), total);
    }
  }
}

TEST(ReproducibleSums, EachTermOfASpanGoesToItsOwnSum) {
  std::vector<double> terms;
  for (int i = 0; i < 21; ++i) terms.push_back(std::ldexp(i - 10.1, 90 * i - 900));
  ReproducibleSums sums(terms.size() + 1);
  sums.add_rows(1, terms, terms.size());
  sums.add_rows(1, terms, terms.size());
  EXPECT_EQ(sums.get_total(0), 0);
  for (size_t i = 0; i < terms.size(); ++i) EXPECT_EQ(sums.get_total(i + 1), 2 * terms[i]);
}

TEST(ReproducibleSums, OnlyNonFiniteTermsGiveNaN) {
  constexpr double kMax = std::numeric_limits<double>::max();
  for (const size_t part_count : {1, 3}) {
    EXPECT_EQ(compute_total({kMax, kMax, -kMax}, part_count), kMax);
    EXPECT_TRUE(std::isnan(compute_total({1, std::numeric_limits<double>::infinity(), 2}, part_count)));
    EXPECT_TRUE(std::isnan(compute_total({std::nan(""), 1, 2}, part_count)));
  }
}

}  // namespace
}  // namespace pgc
