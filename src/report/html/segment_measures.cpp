#include "report/html/segment_measures.h"

#include "report/formatting.h"
#include "report/html/plain_language.h"
#include "report/html_markup.h"
#include "report/plots/svg.h"
#include "runtime/percent.h"

namespace pgc::report {
namespace {

constexpr size_t kMaxReportOutcomes = 50;

MeasureCell make_share_cell(double fraction, std::string amount) {
  return {fraction, std::isfinite(fraction) ? format_percent(fraction) : "-", std::move(amount)};
}

Measure measure_size(const ClusteredRows& clustered_rows, const ReportInput& input,
                     std::span<const uint32_t> cluster_indices) {
  const ClusterMembers& members = clustered_rows.get_members();
  const std::string words = input.weight_column ? format_column_words(*input.weight_column) : "rows";
  Measure measure{Measure::Kind::size, input.weight_column ? concat("Size, by ", words) : "Size", words};
  const auto make_cell = [&](double weight) {
    return make_share_cell(weight / members.get_total_weight(),
                           concat(format_amount(weight), input.weight_column ? ""
                                                         : weight == 1       ? " row"
                                                                             : " rows"));
  };
  for (const uint32_t c : cluster_indices) measure.cells.push_back(make_cell(members.get_weight(c)));
  measure.overall = make_cell(members.get_total_weight());
  return measure;
}

Measure measure_total(const Outcomes& outcomes, size_t index, std::span<const uint32_t> cluster_indices) {
  const Feature& column = outcomes.get_column(index);
  const std::string words = format_column_words(column.name);
  Measure measure{Measure::Kind::total, concat("Share of ", words), words};
  const auto format_sum = [&](double sum) {
    return column.unit == Unit::number ? format_amount(sum) : format_value(sum, column.unit);
  };
  for (const uint32_t c : cluster_indices) {
    const auto [sum, fraction] = outcomes.get_total(index, c);
    measure.cells.push_back(make_share_cell(fraction, format_sum(sum)));
  }
  const double overall_sum = outcomes.get_overall_sum(index);
  measure.overall = make_share_cell(overall_sum != 0 ? 1 : kNaN, format_sum(overall_sum));
  return measure;
}

Measure measure_category(const Feature& column, const FeatureProfile& profile,
                         std::span<const uint32_t> cluster_indices) {
  const auto format_level = [&](uint32_t level) {
    return truncate_text(column.levels->format_label(level), 80);
  };
  std::string words = format_column_words(column.name);
  if (profile.event_level && parse_boolean_label(format_level(*profile.event_level)) != true)
    words += concat(" (", format_level(*profile.event_level), ")");
  Measure measure{profile.event_level ? Measure::Kind::rate : Measure::Kind::category, capitalize_text(words),
                  words};
  const auto make_cell = [&](CategoryFraction entry) {
    const double overall_fraction = profile.overall_fractions[entry.level];
    return MeasureCell{entry.fraction,
                       concat(profile.event_level ? "" : concat(format_level(entry.level), ": "),
                              format_percent(entry.fraction)),
                       "", overall_fraction, format_percent(overall_fraction)};
  };
  for (const uint32_t c : cluster_indices)
    measure.cells.push_back(profile.clusters[c].top_lift_level.transform(make_cell).value_or(MeasureCell()));
  if (profile.overall_fraction_range.size() > 0) {
    const uint32_t level = profile.event_level.value_or(profile.fractions[0].level);
    measure.overall = make_cell({level, profile.overall_fractions[level]});
  }
  return measure;
}

Measure measure_mean(const Feature& column, const FeatureProfile& profile,
                     std::span<const uint32_t> cluster_indices) {
  const std::string words = concat(profile.is_binary ? "" : "average ", format_column_words(column.name));
  Measure measure{profile.is_binary ? Measure::Kind::rate : Measure::Kind::mean, capitalize_text(words),
                  words};
  const auto make_cell = [&](const DescriptiveStatistics& statistics) -> MeasureCell {
    if (std::isnan(statistics.mean)) return {};
    return {statistics.mean, profile.format_center(statistics, column.unit), "", profile.overall.mean,
            profile.format_center(profile.overall, column.unit)};
  };
  for (const uint32_t c : cluster_indices) measure.cells.push_back(make_cell(profile.clusters[c].statistics));
  measure.overall = make_cell(profile.overall);
  return measure;
}

// 0 if a value is negative. The bars of fractions end at 100%, unless they would all be too short to compare.
double find_bar_limit(const Measure& measure) {
  double limit = 0;
  for (const MeasureCell& cell : measure.cells) {
    if (cell.value < 0) return 0;
    limit = std::fmax(limit, std::fmax(cell.value, cell.overall_value));
  }
  return measure.kind != Measure::Kind::mean && limit >= 0.2 ? std::max(limit, 1.0) : limit;
}

std::string format_bar_position(double fraction) {
  return concat(format_pixels(100 * std::clamp(fraction, 0.0, 1.0)), "%");
}

}  // namespace

std::vector<Measure> compute_measures(const ClusteredRows& clustered_rows, const ReportInput& input,
                                      std::span<const uint32_t> cluster_indices) {
  const size_t outcome_count = input.outcomes != nullptr ? input.outcomes->size() : 0;
  if (outcome_count > kMaxReportOutcomes) {
    throw Error(ErrorCode::limit_exceeded,
                concat(R"("describe" and "totals" list )", outcome_count,
                       " columns, but the maximum for a report is ", kMaxReportOutcomes),
                "List fewer columns, or use cluster.profile.");
  }
  std::vector<Measure> measures{measure_size(clustered_rows, input, cluster_indices)};
  for (size_t index = 0; index < outcome_count; ++index) {
    if (input.outcomes->get_roles(index).is_summed)
      measures.push_back(measure_total(*input.outcomes, index, cluster_indices));
  }
  // Shares have one scale, so that a cluster's share of a total can be compared with its size.
  double share_limit = 0;
  for (const Measure& measure : measures) share_limit = std::max(share_limit, find_bar_limit(measure));
  for (Measure& measure : measures) measure.bar_limit = find_bar_limit(measure) > 0 ? share_limit : 0;

  for (size_t index = 0; index < outcome_count; ++index) {
    check_for_interrupts();
    if (!input.outcomes->get_roles(index).is_described) continue;
    const Feature& column = input.outcomes->get_column(index);
    Measure& measure = measures.emplace_back((column.is_categorical() ? measure_category : measure_mean)(
        column, input.outcomes->get_profile().get_feature(index), cluster_indices));
    if (column.unit == Unit::number || column.unit == Unit::interval)
      measure.bar_limit = find_bar_limit(measure);
  }
  return measures;
}

std::string render_measure_bar(const Measure& measure, const MeasureCell& cell) {
  if (!(measure.bar_limit > 0) || std::isnan(cell.value)) return {};
  std::string marks = format_element(
      "div", "",
      concat(R"( class="bar" style="width: )", format_bar_position(cell.value / measure.bar_limit), "\""));
  if (!std::isnan(cell.overall_value)) {
    marks += format_element("div", "",
                            concat(R"( class="tick" style="left: )",
                                   format_bar_position(cell.overall_value / measure.bar_limit), "\""));
  }
  const bool is_percent_scale = measure.kind != Measure::Kind::mean && measure.bar_limit == 1;
  return format_element("div", marks, is_percent_scale ? R"( class="track percent")" : R"( class="track")");
}

}  // namespace pgc::report
