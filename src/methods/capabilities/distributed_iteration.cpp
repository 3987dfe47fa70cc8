#include "methods/capabilities/distributed_iteration.h"

namespace pgc {

void validate_range(std::string_view name, std::span<const double> values, double min_value,
                    double max_value) {
  for_each_index({0, values.size()}, 2, [&](size_t i) {
    if (!(values[i] >= min_value && values[i] <= max_value))
      Json::make_unvalidated(values[i]).get_view(name).get_number(min_value, max_value);
  });
}

}  // namespace pgc
