// Column names and rules as English text, for readers who do not know SQL. The results are not escaped.
#pragma once

#include "report/profile.h"
#include "report/rules.h"

namespace pgc::report {

// "monthly charges" for MonthlyCharges, monthly_charges and "Monthly Charges". Acronyms keep their case.
std::string format_column_words(std::string_view name);
// Converts the first character to upper case if it is an ASCII letter.
std::string capitalize_text(std::string text);

// One clause for each condition, such as "Contract is Two year" or "Tenure is at most 24".
std::vector<std::string> describe_rule(const Profile& profile, const ClusterRule& rule);

}  // namespace pgc::report
