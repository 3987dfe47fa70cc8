// Axes with ticks at round values in the data's units, and the plot area that two axes define.
#pragma once

#include <limits>
#include <vector>

#include "preprocessing/moments.h"
#include "preprocessing/transform.h"
#include "report/plots/svg.h"
#include "table/feature_table.h"

namespace pgc::report {

struct Tick {
  double position;
  std::string text;
};

// A position along an axis is a value after the transform.
struct Axis {
  std::string title = {};
  std::string subtitle = {};
  ValueRange range{std::numeric_limits<double>::infinity(), -std::numeric_limits<double>::infinity()};
  Unit unit = Unit::number;
  const Transform* transform = nullptr;
  bool is_integer = false;
  // If nonempty, replaces the computed ticks. A single tick at NaN hides all ticks.
  std::vector<Tick> fixed_ticks = {};

  // Extends `range` to include `position`, unless it is not finite.
  void extend_range(double position);
  // Adds a margin of `fraction` of the length at both ends, and gives an empty range a nonzero length.
  void pad_range(double fraction = 0.04);
  std::vector<Tick> compute_ticks(size_t target_count) const;
};

class PlotArea {
 public:
  // Draws grid, ticks and titles, all within `outer`.
  PlotArea(Svg& svg, const Box& outer, const Axis& x, const Axis& y);

  const Box& get_inner_box() const { return inner_; }
  Position to_pixels(double x, double y) const;

 private:
  Box inner_;
  ValueRange x_;
  ValueRange y_;
};

}  // namespace pgc::report
