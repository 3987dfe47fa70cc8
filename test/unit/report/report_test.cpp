#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>

#include "preprocessing/quartiles.h"
#include "report/formatting.h"
#include "report/plots/markup.h"
#include "runtime/percent.h"
#include "support.h"

namespace pgc::report {
namespace {

RC_GTEST_PROP(Quartiles, WeightsEqualRepeatedRows, (uint64_t seed)) {
  SplitMix64 random(seed);
  const size_t count = 1 + random.next_below(3000);
  const size_t kind = random.next_below(4);
  const double row_weight = random.next_below(2) == 0 ? 1 : 0.25;
  std::vector<double> values;
  std::vector<double> weights;
  std::vector<double> rows;
  for (size_t i = 0; i < count; ++i) {
    const double x = test::sample_normal(random);
    values.push_back(kind == 0   ? x
                     : kind == 1 ? std::exp(20 * x)
                     : kind == 2 ? std::round(x)
                     : x > 1.5   ? x
                                 : 0);
    const size_t copies = i == 0 ? 1 : i == 1 ? 1 + random.next_below(2000) : 1 + random.next_below(3);
    weights.push_back(row_weight * static_cast<double>(copies));
    rows.insert(rows.end(), copies, values.back());
  }
  std::ranges::sort(rows);
  const Quartiles actual = compute_quartiles(values, weights);
  for (size_t q = 0; q < 3; ++q) {
    const size_t quarters = (q + 1) * (rows.size() - 1);
    const double expected =
        std::lerp(rows[quarters / 4], rows[(quarters + 3) / 4], static_cast<double>(quarters % 4) / 4);
    RC_ASSERT(std::abs(actual[q] - expected) <= 1e-12 * std::abs(expected) + 1e-15);
  }
}

TEST(Formatting, WritesValuesBriefly) {
  EXPECT_EQ(format_number(0.012345), "0.0123");
  EXPECT_EQ(format_number(999.7), "1000");
  EXPECT_EQ(format_number(1969.2), "1969");
  EXPECT_EQ(format_number(-123456.7), "-123,457");
  EXPECT_EQ(format_number(1e300), "1e+300");
  EXPECT_EQ(format_value(-1, Unit::date), "1969-12-31");
  EXPECT_EQ(format_value(951'829'445, Unit::timestamp), "2000-02-29 13:04:05");
  EXPECT_EQ(format_value(5400, Unit::interval), "1.5 h");
  EXPECT_EQ(format_percent(0.9995), ">99.9%");
  EXPECT_EQ(format_percent(0.004), "0.4%");
  EXPECT_EQ(find_shortest_decimal(1234.5, 1342), 1300);
  EXPECT_EQ(find_shortest_decimal(-0.2, 7), 0);
}

TEST(Escaping, EscapesMarkupCharacters) {
  EXPECT_EQ(escape_xml("<a b=\"c\">&'\u20AC\x01"), "&lt;a b=&#34;c&#34;&gt;&amp;&#39;&#8364;&#65533;");
}

RC_GTEST_PROP(Escaping, TakesAnyBytes, (const std::string& bytes)) {
  for (const char c : escape_xml(bytes))
    RC_ASSERT((c >= ' ' && c <= '~' && c != '<' && c != '>' && c != '"' && c != '\''));
  RC_ASSERT(estimate_text_width(truncate_to_width(bytes, 12, 100), 12) <= 100.001);
}

}  // namespace
}  // namespace pgc::report
