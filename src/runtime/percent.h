// The format of a fraction in messages and reports.
#pragma once

#include <string>

namespace pgc {

// "7%", or "7.3%" with 1 for `max_decimals`. Only 0 is "0%" and only 1 is "100%": a fraction within 1% of
// either has a decimal, or is "<0.1%" or ">99.9%". NaN is "none".
std::string format_percent(double fraction, int max_decimals = 0);

}  // namespace pgc
