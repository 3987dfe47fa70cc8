#include "preprocessing/coordinate_columns.h"

#include <ranges>

#include "preprocessing/column_names.h"
#include "runtime/error.h"

namespace pgc {
namespace {

enum class Axis { unknown, latitude, longitude };

// `suffix` also matches the end of a word, as in "pickuplatitude".
bool has_word(std::string_view name, std::initializer_list<std::string_view> words,
              std::string_view suffix = {}) {
  return std::ranges::any_of(split_column_name(name), [&](const std::string& word) {
    return std::ranges::contains(words, word) || (!suffix.empty() && word.ends_with(suffix));
  });
}

Axis select_axis(bool is_latitude, bool is_longitude) {
  return is_latitude == is_longitude ? Axis::unknown : is_latitude ? Axis::latitude : Axis::longitude;
}

// "lat_x", as pandas names a column after a merge, is a latitude.
Axis infer_axis(std::string_view name) {
  const Axis axis = select_axis(is_latitude_name(name), is_longitude_name(name));
  if (axis != Axis::unknown) return axis;
  const Axis cartesian_axis = select_axis(has_word(name, {"y", "ycoord", "coordy", "north", "northing"}),
                                          has_word(name, {"x", "xcoord", "coordx", "east", "easting"}));
  if (cartesian_axis != Axis::unknown) return cartesian_axis;
  // An unquoted "startLng" arrives as "startlng".
  return select_axis(has_word(name, {}, "lat"), has_word(name, {}, "lon") || has_word(name, {}, "lng"));
}

struct CoordinateCandidate {
  size_t column;
  size_t feature_index;
  bool has_weight;
};

std::vector<CoordinateCandidate> list_coordinate_candidates(const FeatureTable& table,
                                                            const PreprocessingOptions& options) {
  const auto has_weight = [&](const std::string& name) {
    // The members of a JSON object are sorted.
    return std::ranges::binary_search(options.feature_weights | std::views::keys, name);
  };
  std::vector<CoordinateCandidate> candidates;
  for (const auto& [c, column] : std::views::enumerate(table.get_columns())) {
    for (size_t element = 0; element < column.feature_count; ++element) {
      candidates.push_back({static_cast<size_t>(c), column.first_feature_index + element,
                            has_weight(column.name) || has_weight(table.get_feature_name(c, element))});
    }
  }
  return candidates;
}

// Throws if both names indicate the same axis.
bool is_longitude_first(const std::string& first_name, const std::string& second_name) {
  const Axis first = infer_axis(first_name);
  const Axis second = infer_axis(second_name);
  if (first != second || first == Axis::unknown) return first == Axis::longitude || second == Axis::latitude;
  // "x1" and "x2" only number the columns.
  if (std::ranges::none_of(std::array{first_name, second_name}, [](const std::string& name) {
        return is_latitude_name(name) || is_longitude_name(name);
      }))
    return false;
  throw Error(ErrorCode::invalid_parameter,
              concat("metric 'haversine' requires a latitude and a longitude, but columns ",
                     format_quoted(first_name), " and ", format_quoted(second_name), " are both ",
                     first == Axis::latitude ? "latitudes" : "longitudes"),
              "Select other columns, or rename them.");
}

// Lower for a feature that is more likely to be a coordinate.
int rank_coordinate_candidate(const Column& column, bool has_weight) {
  const int weight_rank = has_weight ? 1 : 0;
  if (column.kind == ColumnKind::point) return weight_rank;
  if (is_latitude_name(column.name) || is_longitude_name(column.name)) return 2 + weight_rank;
  if (column.unit != Unit::number || column.is_text()) return 8;
  return (infer_axis(column.name) != Axis::unknown ? 4 : 5) + 2 * weight_rank;
}

// `length_unit` is the unit of the distances, in the plural.
[[noreturn]] void throw_missing_exchange_rate(const FeatureTable& table, const CoordinateCandidate& candidate,
                                              std::string_view length_unit, std::string_view alternative) {
  const Column& column = table.get_columns()[candidate.column];
  const std::string name = table.has_names() ? column.name : concat("f", candidate.feature_index + 1);
  const bool is_in_seconds = column.unit != Unit::number && column.unit != Unit::date;
  const std::string example = concat("feature_weights => jsonb_build_object(", format_sql_quoted(name, '\''));
  const std::string advice =
      is_in_seconds      ? concat("Specify ", length_unit, " per second: with ", example,
                                  ", 500 / 7200.0), two hours count as 500 ", length_unit, ".")
      : column.is_text() ? concat("Use \"group_by\" to cluster each of its values separately.")
                         : concat("Specify ", length_unit, " per ",
                                  column.unit == Unit::date ? "day" : "unit", ", as in ", example, ", 100).");
  throw Error(ErrorCode::invalid_parameter,
              concat("feature ", format_quoted(name), " requires a weight that converts it to ", length_unit),
              concat(advice, " To omit it, list it in \"exclude\".", alternative),
              "Each feature beside a position requires an entry in \"feature_weights\".");
}

}  // namespace

bool is_latitude_name(std::string_view name) { return has_word(name, {"lat", "latitud"}, "latitude"); }
bool is_longitude_name(std::string_view name) {
  return has_word(name, {"lon", "lng", "long", "longitud"}, "longitude");
}

PositionIndices find_position_features(const FeatureTable& table, const PreprocessingOptions& options) {
  if (table.feature_count() < 2) {
    throw Error(ErrorCode::invalid_parameter,
                "metric 'haversine' requires two features (latitude and longitude) or a point, but the input "
                "has 1 feature",
                "For a source, list the columns in \"features\".");
  }
  const std::vector<Column>& columns = table.get_columns();
  std::vector<CoordinateCandidate> candidates = list_coordinate_candidates(table, options);
  std::ranges::stable_sort(candidates, {}, [&](const CoordinateCandidate& candidate) {
    return rank_coordinate_candidate(columns[candidate.column], candidate.has_weight);
  });
  const auto [first, second] =
      std::ranges::minmax(candidates[0], candidates[1], {}, &CoordinateCandidate::feature_index);
  for (const CoordinateCandidate& coordinate : {first, second}) {
    if (!coordinate.has_weight) continue;
    throw Error(ErrorCode::invalid_parameter,
                concat("cannot use \"feature_weights\" for ", describe_column(table, coordinate.column),
                       " with metric 'haversine'"),
                "Specify weights only for the features beside the latitude and the longitude.");
  }
  for (const CoordinateCandidate& other : candidates | std::views::drop(2)) {
    if (columns[other.column].kind == ColumnKind::point) {
      throw Error(ErrorCode::invalid_parameter,
                  concat("metric 'haversine' requires one position, but ",
                         describe_column(table, other.column), " is another"),
                  "List it in \"exclude\", or project both positions and use metric 'euclidean'.");
    }
    if (!other.has_weight) throw_missing_exchange_rate(table, other, "meters", "");
  }
  const bool is_swapped = first.column == second.column
                              ? columns[first.column].kind == ColumnKind::point
                              : is_longitude_first(columns[first.column].name, columns[second.column].name);
  return is_swapped ? PositionIndices{second.feature_index, first.feature_index}
                    : PositionIndices{first.feature_index, second.feature_index};
}

bool validate_geometry_units(const FeatureTable& table, const PreprocessingOptions& options) {
  if (options.scale != ScalingMode::automatic || !options.requirements.has_metric ||
      std::ranges::none_of(table.get_columns(), is_spatial, &Column::format))
    return false;
  for (const CoordinateCandidate& candidate : list_coordinate_candidates(table, options)) {
    if (candidate.has_weight || is_spatial(table.get_columns()[candidate.column].format)) continue;
    throw_missing_exchange_rate(table, candidate, "map units",
                                " To standardize all features instead, specify scale => 'standard'.");
  }
  return true;
}

}  // namespace pgc
