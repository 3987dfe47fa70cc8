#include "methods/soft/em/distributions.h"

#include <cmath>

#include "preprocessing/feature_options.h"
#include "runtime/error.h"

namespace pgc::em {
namespace {

constexpr std::array<std::string_view, 5> kFamilyNames{"normal", "lognormal", "logit", "poisson",
                                                       "categorical"};

// The minimum value of feature `f` among the fitted rows that satisfies `predicate`; with `stop_at_first`,
// the first such value.
template <class Predicate>
std::optional<double> find_matching_value(const FeatureTable& table, const TableStatistics& table_statistics,
                                          size_t f, bool stop_at_first, const Predicate& predicate) {
  std::optional<double> found;
  InterruptPoller poller;
  for (size_t row = 0; row < table.row_count() && !(stop_at_first && found); ++row) {
    const double value = table.visit_values([&](const auto& rows) -> double { return rows[row][f]; });
    if (table_statistics.row_statuses[row] == RowStatus::fitted && std::isfinite(value) && predicate(value))
      found = std::min(value, found.value_or(value));
    poller.add_cost(32);
  }
  return found;
}

bool has_two_values(const FeatureTable& table, const TableStatistics& table_statistics, size_t f) {
  const auto is_between = [&](double value) {
    return value != table_statistics.min_values[f] && value != table_statistics.max_values[f];
  };
  return table_statistics.min_values[f] < table_statistics.max_values[f] &&
         !find_matching_value(table, table_statistics, f, true, is_between);
}

void validate_range(const FeatureTable& table, const TableStatistics& table_statistics, size_t f,
                    const std::string& name, const FeatureOptions& options) {
  if (!options.transform || table_statistics.min_values[f] > table_statistics.max_values[f]) return;
  for (const double value : {table_statistics.min_values[f], table_statistics.max_values[f]})
    Transform::require_in_range(*options.transform, options.bounds, name, value);
  if (options.transform != Transform::Kind::poisson) return;
  if (const auto fraction = find_matching_value(table, table_statistics, f, false,
                                                [](double value) { return value != std::floor(value); }))
    require_count(name, *fraction);
}

}  // namespace

Distributions::FeatureDistribution Distributions::read_distribution(JsonView option) {
  if (!option.is_object()) return {static_cast<Family>(option.parse_enum(kFamilyNames)), std::nullopt};
  const auto family = option.find("family");
  const auto bounds = option.find("bounds");
  if (!family || option.get_members().size() != (bounds ? 2 : 1))
    option.throw_invalid(
        R"(a distribution name, or an object such as {"family": "logit", "bounds": [0, 1]})");
  FeatureDistribution distribution{
      static_cast<Family>(family->with_name(option.get_name()).parse_enum(kFamilyNames)), std::nullopt};
  if (!bounds) return distribution;
  if (distribution.family != Family::logit)
    throw Error(ErrorCode::invalid_parameter,
                concat(option.get_name(), " cannot have \"bounds\" unless \"family\" is 'logit'"));
  const Buffer<double> endpoints = bounds->get_numbers(2, 2);
  distribution.bounds = {endpoints[0], endpoints[1]};
  if (!(endpoints[0] < endpoints[1] && std::isfinite(endpoints[1] - endpoints[0])))
    throw Error(ErrorCode::invalid_parameter,
                concat(option.get_name(), " must have a lower bound that is less than its upper bound"));
  return distribution;
}

Distributions::Distributions(OptionReader& options) {
  const auto option = options.find_option("distributions");
  if (!option) return;
  Json canonical = Json::make_object();
  for (const JsonView member : option->get_members()) {
    const std::string label = concat("the distribution of ", format_quoted(member.get_name()));
    const FeatureDistribution& distribution =
        distributions_.emplace_back(member.get_name(), read_distribution(member.with_name(label))).second;
    Json saved = get_enum_name(distribution.family, kFamilyNames);
    if (distribution.bounds) {
      const std::array endpoints{distribution.bounds->min, distribution.bounds->max};
      saved = std::move(Json::make_object()
                            .set("family", std::move(saved))
                            .set("bounds", std::span<const double>(endpoints)));
    }
    canonical.set(member.get_name(), std::move(saved));
  }
  options.store_option("distributions", std::move(canonical));
}

std::vector<std::string> Distributions::list_categorical_names() const {
  std::vector<std::string> names;
  for (const auto& [name, distribution] : distributions_) {
    if (distribution.family == Family::categorical) names.push_back(name);
  }
  return names;
}

void Distributions::apply_distribution(const FeatureDistribution& distribution,
                                       const std::string& feature_name, FeatureOptions& options) {
  using enum Transform::Kind;
  const std::string message =
      concat("cannot use distribution '", get_enum_name(distribution.family, kFamilyNames), "' for feature ",
             format_quoted(feature_name));
  if (options.is_categorical && distribution.family != Family::categorical) {
    throw Error(ErrorCode::datatype_mismatch, message,
                "If its values are numbers, cast it to a numeric type and omit it from \"categorical\".",
                "The feature is categorical.");
  }
  if (distribution.family == Family::normal) return;
  if (options.transform.value_or(none) != none)
    throw Error(ErrorCode::invalid_parameter, message,
                "Specify either a distribution or a transform for the feature.",
                "The feature has a transform.");
  options.is_categorical = distribution.family == Family::categorical;
  options.bounds = distribution.bounds;
  if (!options.is_categorical)
    options.transform = distribution.family == Family::lognormal ? lognormal
                        : distribution.family == Family::logit   ? logit
                                                                 : poisson;
}

void Distributions::adjust_feature_options(const FeatureTable& table, const TableStatistics& table_statistics,
                                           std::span<FeatureOptions> feature_options) const {
  std::vector<const FeatureDistribution*> feature_distributions(feature_options.size());
  if (!distributions_.empty()) {
    const FeatureNameIndex names(table);
    // The names are sorted, so an element's family overrides that of its column.
    for (const auto& [name, distribution] : distributions_) {
      const IndexRange features = names.find(name, "distributions");
      std::fill_n(feature_distributions.data() + features.begin, features.size(), &distribution);
    }
  }
  for (size_t c = 0; c < table.get_columns().size(); ++c) {
    const Column& column = table.get_columns()[c];
    const bool is_geometry = column.kind == ColumnKind::point || column.kind == ColumnKind::vector;
    for (size_t f = column.first_feature_index; f < column.first_feature_index + column.feature_count; ++f) {
      FeatureOptions& options = feature_options[f];
      if (feature_distributions[f] != nullptr) {
        const std::string name = table.get_feature_name(c, f - column.first_feature_index);
        apply_distribution(*feature_distributions[f], name, options);
        validate_range(table, table_statistics, f, name, options);
      } else if (!options.is_categorical && !options.is_numeric && !options.transform && !is_geometry) {
        options.is_categorical = has_two_values(table, table_statistics, f);
      }
    }
  }
}

}  // namespace pgc::em
