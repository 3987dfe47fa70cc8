// The names and units of the coordinates of distance/one_hot.h.
#pragma once

#include <string>
#include <vector>

#include "preprocessing/encoding.h"

namespace pgc {

// A one-hot coordinate equals (x - offset) * factor, where x is a transformed value or a 0/1 category
// variable.
struct OneHotTerm {
  // "spend", "country = DE".
  std::string name;
  double offset = 0;
  double factor = 1;
};
// Empty if no feature varies.
std::vector<OneHotTerm> get_one_hot_terms(const Encoding& encoding);

}  // namespace pgc
