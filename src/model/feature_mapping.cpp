#include "model/feature_mapping.h"

#include <cmath>
#include <numbers>
#include <unordered_map>

#include "preprocessing/column_matching.h"

namespace pgc {
namespace {

bool is_text(const Feature& feature) { return feature.is_categorical() && feature.levels->is_text(); }

bool has_scaling(const Feature& feature) {
  return !feature.is_categorical() && !feature.is_cyclic() && !feature.is_ordinal() && feature.factor != 0;
}

// Maps a fractional rank through the two adjacent levels. NaN if `to` lacks one of them.
double map_rank(const CategoryLevels& from, const CategoryLevels& to, double rank) {
  if (std::isnan(rank)) return rank;
  const double level = std::clamp(rank - 1, 0.0, static_cast<double>(from.size() - 1));
  const double lower = to.find_level(from.get_code(static_cast<size_t>(level)));
  const double upper = to.find_level(from.get_code(static_cast<size_t>(std::ceil(level))));
  return lower < 0 || upper < 0 ? std::nan("") : std::lerp(lower, upper, level - std::floor(level)) + 1;
}

double get_level_code(const Feature& feature, double level) {
  return level >= 0 ? feature.levels->get_code(static_cast<size_t>(level)) : std::nan("");
}

}  // namespace

FeatureMapping::FeatureMapping(const Encoding& from, const Encoding& to, Units units)
    : from_(from), to_(to), units_(units), source_indices_(to.get_features().size(), -1) {
  // Each fit of a sparse feature has its own latent features.
  if (from.get_sparse() != to.get_sparse()) return;
  std::unordered_map<std::string_view, size_t> indices_by_name;
  for (size_t f = 0; f < from.get_features().size(); ++f)
    indices_by_name.emplace(from.get_features()[f].name, f);
  const bool is_positional =
      from.has_names() != to.has_names() && from.get_features().size() == to.get_features().size();
  if (is_positional && from.requires_explicit_order() && to.has_implicit_order()) throw_implicit_order();
  if (is_positional && to.requires_explicit_order() && from.has_implicit_order()) throw_implicit_order();
  for (size_t f = 0; f < source_indices_.size(); ++f) {
    const auto name_entry = indices_by_name.find(to.get_features()[f].name);
    if (!is_positional && name_entry == indices_by_name.end()) continue;
    const size_t source = is_positional ? f : name_entry->second;
    if (is_text(from.get_features()[source]) == is_text(to.get_features()[f]) &&
        from.get_features()[source].is_ordinal() == to.get_features()[f].is_ordinal())
      source_indices_[f] = static_cast<int32_t>(source);
  }
}

bool FeatureMapping::is_complete() const {
  return std::ranges::all_of(to_.get_active_features(), [&](size_t f) { return has_feature(f); });
}

bool FeatureMapping::has_shared_features() const {
  return std::ranges::any_of(source_indices_, [](int32_t source) { return source >= 0; });
}

Buffer<double> FeatureMapping::map_row(std::span<const double> values) const {
  Buffer<double> mapped(source_indices_.size(), std::nan(""));
  for (size_t f = 0; f < source_indices_.size(); ++f) {
    if (!has_feature(f)) continue;
    const Feature& source = from_.get_features()[source_indices_[f]];
    const Feature& target = to_.get_features()[f];
    const double value = values[source_indices_[f]];
    const bool is_rescaled =
        units_ == Units::rescaled && has_scaling(source) && has_scaling(target) && std::isfinite(value);
    mapped[f] = is_rescaled ? target.decode(source.encode(value)) : value;
    if (source.is_ordinal()) mapped[f] = map_rank(*source.ordinal_levels, *target.ordinal_levels, value);
  }
  return mapped;
}

Buffer<double> FeatureMapping::map_point(const double* point) const {
  Buffer<double> values = from_.decode(point);
  for (size_t f = 0; f < values.size(); ++f) {
    if (from_.get_features()[f].is_categorical()) values[f] = from_.get_features()[f].mean;
  }
  for (size_t c = 0; c < from_.get_space().categories.size(); ++c) {
    const size_t f = from_.get_active_features()[from_.active_numeric_count() + c];
    values[f] = get_level_code(from_.get_features()[f], point[from_.get_space().numeric_dims + c]);
  }
  return map_row(values);
}

Buffer<double> FeatureMapping::map_center(const Cluster& cluster) const {
  Buffer<double> values = cluster.center;
  for (size_t f = 0; f < values.size(); ++f) {
    if (from_.get_features()[f].is_categorical())
      values[f] = get_level_code(from_.get_features()[f], cluster.mode_levels[f]);
  }
  return map_row(values);
}

bool try_encode(const Encoding& encoding, std::span<const double> row, double* point) {
  try {
    encoding.encode(row.data(), point);
    return true;
  } catch (const Error& error) {
    if (error.get_code() != ErrorCode::out_of_range) throw;
    return false;
  }
}

SharedFeatureSpace::SharedFeatureSpace(const Encoding& encoding, const FeatureMapping& mapping)
    : encoding_(encoding) {
  for (size_t dim = 0; dim < encoding.get_active_features().size(); ++dim) {
    if (mapping.has_feature(encoding.get_active_features()[dim])) dims_.push_back(dim);
  }
}

Buffer<double> SharedFeatureSpace::encode_row(std::span<const double> row) const {
  Buffer<double> point(dims());
  for (size_t dim = 0; dim < dims(); ++dim) {
    const double value = row[encoding_.get_active_features()[dims_[dim]]];
    point[dim] =
        get_feature(dim).is_categorical() || std::isnan(value) ? value : get_feature(dim).encode(value);
  }
  return point;
}

double SharedFeatureSpace::compute_difference(const double* a, const double* b, size_t dim) const {
  const double difference = a[dim] - b[dim];
  if (std::isnan(difference)) return 0;
  if (get_feature(dim).is_categorical()) return difference != 0 ? get_feature(dim).factor : 0;
  const std::optional<PositionIndices> position = encoding_.get_metric_transform().get_position_dims();
  if (!position || !position->contains(dims_[dim])) return std::abs(difference);
  // Further features are in meters.
  constexpr double kMetersPerDegree = kEarthRadiusMeters * std::numbers::pi / 180;
  return std::abs(std::remainder(difference, 360.0)) *
         (encoding_.get_space().has_arc_distances() ? 1 : kMetersPerDegree);
}

double SharedFeatureSpace::compute_distance(const double* a, const double* b) const {
  double sum = 0;
  for (size_t dim = 0; dim < dims(); ++dim) sum += std::pow(compute_difference(a, b, dim), 2);
  return std::sqrt(sum);
}

double SharedFeatureSpace::compute_radius(const Cluster& cluster, const FeatureMapping& mapping) const {
  const auto encode_offset_center = [&](double direction) {
    Buffer<double> values = cluster.center;
    for (size_t f = 0; f < values.size(); ++f) values[f] += direction * cluster.stddev[f] / 2;
    return encode_row(mapping.map_row(values));
  };
  const Buffer<double> low = encode_offset_center(-1);
  const Buffer<double> high = encode_offset_center(1);
  // The variance of a categorical feature is the weight fraction of the rows that differ from its mode.
  const Buffer<double> mode_fractions =
      cluster.mode_fractions.empty() ? Buffer<double>() : mapping.map_row(cluster.mode_fractions);
  double sum = 0;
  for (size_t dim = 0; dim < dims(); ++dim) {
    if (!get_feature(dim).is_categorical()) {
      sum += std::pow(compute_difference(low.data(), high.data(), dim), 2);
    } else if (!mode_fractions.empty()) {
      sum += std::fmax(0, 1 - mode_fractions[encoding_.get_active_features()[dims_[dim]]]) *
             std::pow(get_feature(dim).factor, 2);
    }
  }
  return std::sqrt(sum);
}

}  // namespace pgc
