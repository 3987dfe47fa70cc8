#include "report/html/segment_summary.h"

#include "report/formatting.h"
#include "report/html/plain_language.h"
#include "report/html/segment_names.h"
#include "report/html_markup.h"
#include "report/plots/scatter_plot.h"
#include "runtime/percent.h"

namespace pgc::report {
namespace {

constexpr size_t kMaxCardCount = 60;
constexpr size_t kMaxListedClusters = 500;
constexpr size_t kMaxRuleConditions = 3;
// More would not fit the width of a printed page.
constexpr size_t kMaxTableMeasures = 5;

std::string format_color_attribute(const ClusteredRows& clustered_rows, size_t cluster_index) {
  return concat(R"( style="--color: )", get_marker(clustered_rows, cluster_index).get_color(), "\"");
}

std::string render_card_measure(const Measure& measure, const MeasureCell& cell) {
  const std::string note = cell.overall_text.empty() ? cell.amount : concat("all rows: ", cell.overall_text);
  return format_element(
      "div",
      concat(format_element("span", format_text(measure.label)),
             format_element(
                 "span",
                 concat(format_element("b", format_text(cell.text)), " ",
                        note.empty() ? "" : format_element("small", format_text(concat("(", note, ")"))))),
             render_measure_bar(measure, cell)),
      R"( class="measure")");
}

std::string render_table_cell(const MeasureCell& cell, std::string_view bar) {
  return format_element("td",
                        concat(format_text(cell.text), bar,
                               cell.amount.empty() ? "" : format_element("small", format_text(cell.amount))),
                        R"( class="number")");
}

}  // namespace

SegmentSummary::SegmentSummary(ClusteredRows& clustered_rows, const Profile& profile,
                               const ReportInput& input)
    : clustered_rows_(clustered_rows),
      profile_(profile),
      input_(input),
      has_vectors_(is_vector_model(clustered_rows.get_encoding())),
      cluster_indices_(clustered_rows.get_nonempty_clusters()) {
  const bool has_noise = cluster_indices_.back() == clustered_rows.get_noise_index();
  cluster_count_ = cluster_indices_.size() - (has_noise ? 1 : 0);
  listed_count_ = std::min(cluster_count_, kMaxListedClusters);
  cluster_indices_.resize(listed_count_);
  std::vector<std::string> names =
      suggest_names(profile, input.outcomes != nullptr ? &input.outcomes->get_profile() : nullptr,
                    input.topics, cluster_indices_);
  has_suggested_name_.assign(listed_count_ + 1, false);
  for (size_t position = 0; position < listed_count_; ++position) {
    if (names[position].empty() || clustered_rows.find_name(cluster_indices_[position]) != nullptr) continue;
    clustered_rows.set_name(cluster_indices_[position], std::move(names[position]));
    has_suggested_name_[position] = true;
  }
  if (has_noise) cluster_indices_.push_back(clustered_rows.get_noise_index());
  measures_ = compute_measures(clustered_rows, input, cluster_indices_);
  if (!has_vectors_) rules_ = find_rules(clustered_rows, kMaxRuleConditions, kMaxCardCount);
}

bool SegmentSummary::has_card(size_t position) const {
  return position < kMaxCardCount || position == listed_count_;
}

Buffer<uint32_t> SegmentSummary::get_card_clusters() const {
  Buffer<uint32_t> cluster_indices;
  for (size_t position = 0; position < cluster_indices_.size(); ++position) {
    if (has_card(position)) cluster_indices.push_back(cluster_indices_[position]);
  }
  return cluster_indices;
}

const ClusterRule* SegmentSummary::find_rule(size_t cluster_index) const {
  const auto found = std::ranges::find(rules_, cluster_index, &ClusterRule::cluster_index);
  return found != rules_.end() ? &*found : nullptr;
}

std::string SegmentSummary::format_reference(size_t position) const {
  const size_t cluster_index = cluster_indices_[position];
  const std::string* name =
      has_suggested_name_[position] ? nullptr : clustered_rows_.find_name(cluster_index);
  return concat("segment ", clustered_rows_.get_cluster_number(cluster_index),
                name != nullptr ? concat(" (", truncate_text(*name, 60), ")") : "");
}

// Empty if the clusters do not differ in the displayed digits.
std::string SegmentSummary::describe_range(const Measure& measure) const {
  const std::span cells = std::span(measure.cells).first(listed_count_);
  const auto find_extreme = [&](double sign) -> size_t {
    return std::ranges::max_element(cells, {},
                                    [&](const MeasureCell& cell) {
                                      return std::isnan(cell.value) ? -Condition::kUnbounded
                                                                    : sign * cell.value;
                                    }) -
           cells.begin();
  };
  const size_t low = find_extreme(-1);
  const size_t high = find_extreme(1);
  if (cells[low].text == cells[high].text) return {};
  return concat(measure.column_words, " ranges from ", cells[low].text, " in ", format_reference(low), " to ",
                cells[high].text, " in ", format_reference(high), ".");
}

// Describes the cluster whose share of the total most exceeds its size. Empty if none does noticeably.
std::string SegmentSummary::describe_concentration(const Measure& measure) const {
  const Measure& size = measures_.front();
  const auto get_excess = [&](size_t position) {
    return measure.cells[position].value - size.cells[position].value;
  };
  size_t best = 0;
  for (size_t position = 1; position < listed_count_; ++position) {
    if (get_excess(position) > get_excess(best)) best = position;
  }
  if (!(get_excess(best) >= 0.01)) return {};
  return concat(format_reference(best), " has ", size.cells[best].text, " of the ", size.column_words,
                " and ", measure.cells[best].text, " of the ", measure.column_words, ".");
}

std::string SegmentSummary::render_findings() const {
  constexpr size_t kMaxFindingCount = 4;
  // An extreme could be among the clusters that are not listed.
  if (cluster_count_ < 2 || listed_count_ < cluster_count_) return {};
  std::string items;
  size_t finding_count = 0;
  for (const Measure& measure : measures_) {
    using enum Measure::Kind;
    const std::string finding = measure.kind == total ? describe_concentration(measure)
                                : measure.kind == rate || measure.kind == mean ? describe_range(measure)
                                                                               : "";
    if (!finding.empty() && finding_count++ < kMaxFindingCount)
      items += format_element("li", format_text(capitalize_text(finding)));
  }
  return items.empty() ? items : format_element("ul", items, R"( id="findings")");
}

std::string SegmentSummary::render_traits(size_t cluster_index) const {
  constexpr size_t kMaxListedTraits = 4;
  const std::vector<Trait> traits = find_traits(profile_, cluster_index);
  std::string items;
  for (const Trait& trait : std::span(traits).first(std::min(traits.size(), kMaxListedTraits))) {
    const std::string& name = clustered_rows_.get_features()[trait.feature_index].name;
    items += format_element(
        "li", concat(format_element("b", format_text(capitalize_text(format_column_words(name)))), " ",
                     format_text(profile_.describe_feature(cluster_index, trait.feature_index))));
  }
  return concat(format_element("h4", "What sets it apart"),
                items.empty() ? format_element("p", "Its averages are close to those of all rows.")
                              : format_element("ul", items));
}

std::string SegmentSummary::render_description(size_t cluster_index) const {
  if (cluster_index == clustered_rows_.get_noise_index())
    return has_vectors_ ? "" : render_traits(cluster_index);
  const std::string keywords = render_keywords(input_.topics, cluster_index);
  const std::string topic = concat(keywords.empty() ? "" : format_element("h4", "Keywords and typical rows"),
                                   keywords, render_exemplars(input_.topics, cluster_index));
  return has_vectors_ && !topic.empty() ? topic : render_traits(cluster_index) + topic;
}

std::string SegmentSummary::render_rule(const ClusterRule& rule, const ClauseWriter& writer) const {
  if (rule.conditions.empty())
    return format_element("p", "No short rule distinguishes this segment.", R"( class="muted")");
  std::string items;
  for (const std::string& clause : describe_rule(profile_, rule))
    items +=
        format_element("li", format_text(items.empty() ? capitalize_text(clause) : concat("and ", clause)));
  const std::string words = format_element("h4", "Rule") + format_element("ul", items);
  const std::string sql = format_element("h4", "As a SQL condition") +
                          format_element("code", escape_xml(truncate_text(writer.format_rule(rule), 10'000)));
  const bool is_inaccurate = std::min(rule.precision, rule.recall) < 0.6;
  const std::string accuracy =
      concat(is_inaccurate ? "A rough guide only. " : "", "The rule finds ", format_percent(rule.recall),
             " of this segment, and ", format_percent(rule.precision), " of the rows it finds belong here.");
  return format_element("div", format_element("div", words) + format_element("div", sql),
                        R"( class="columns rule")") +
         format_element("p", format_text(accuracy), R"( class="muted")");
}

std::string SegmentSummary::render_card(size_t position, const ClauseWriter& writer) const {
  const size_t cluster_index = cluster_indices_[position];
  const std::string* name = clustered_rows_.find_name(cluster_index);
  const int32_t number = clustered_rows_.get_cluster_number(cluster_index);
  const bool is_noise = position == listed_count_;
  const std::string heading = is_noise          ? std::string(kNoiseTitle)
                              : name != nullptr ? *name
                                                : concat("Segment ", number);
  const std::string_view note = is_noise                        ? "rows in no segment"
                                : has_suggested_name_[position] ? "suggested name"
                                                                : "";
  const std::string header =
      concat(format_element("span", concat(number), R"( class="badge")"),
             format_element("h3", concat(format_element("span", format_text(heading)),
                                         note.empty() ? "" : format_element("small", note))));
  std::string measures;
  for (const Measure& measure : measures_) measures += render_card_measure(measure, measure.cells[position]);
  const ClusterRule* rule = find_rule(cluster_index);
  return format_element(
      "section",
      concat(format_element("header", header),
             format_element("div",
                            concat(format_element("div", measures),
                                   format_element("div", render_description(cluster_index))),
                            R"( class="columns")"),
             rule != nullptr ? render_rule(*rule, writer) : ""),
      concat(R"( class="card")", format_color_attribute(clustered_rows_, cluster_index)));
}

std::string SegmentSummary::render_cards() const {
  const ClauseWriter writer(clustered_rows_, input_.dialect, rules_);
  std::string cards;
  if (cluster_count_ > kMaxCardCount) {
    cards = format_element(
        "p",
        concat("The first ", kMaxCardCount, " segments have a card. The comparison that follows lists ",
               listed_count_ == cluster_count_ ? "all " : "the first ", listed_count_, "."),
        R"( class="muted")");
  }
  for (size_t position = 0; position < cluster_indices_.size(); ++position) {
    check_for_interrupts();
    if (has_card(position)) cards += render_card(position, writer);
  }
  return cards;
}

std::string SegmentSummary::render_table(std::span<const Measure> measures) const {
  std::string header = format_element("th", "Segment");
  std::string overall = format_element("td", format_element("b", "All rows"));
  for (const Measure& measure : measures) {
    header += format_header_cell(format_text(measure.label), measures.size() < 4 ? 18 : 14, true);
    overall += render_table_cell(measure.overall, "");
  }
  std::string rows;
  for (size_t position = 0; position < cluster_indices_.size(); ++position) {
    check_for_interrupts();
    std::string cells =
        format_element("td", format_text(clustered_rows_.format_title(cluster_indices_[position])));
    for (const Measure& measure : measures)
      cells +=
          render_table_cell(measure.cells[position], render_measure_bar(measure, measure.cells[position]));
    rows += format_element("tr", cells, format_color_attribute(clustered_rows_, cluster_indices_[position]));
  }
  return format_table(header, rows + format_element("tr", overall), R"( class="comparison")");
}

std::string SegmentSummary::render_comparison() const {
  constexpr size_t kMinClusterCountWithoutOutcomes = 7;
  if (cluster_count_ < (measures_.size() > 1 ? 2 : kMinClusterCountWithoutOutcomes)) return {};
  std::string tables = format_element("h2", "Comparison");
  for (size_t first = 0; first < measures_.size(); first += kMaxTableMeasures)
    tables += render_table(
        std::span(measures_).subspan(first, std::min(kMaxTableMeasures, measures_.size() - first)));
  return tables;
}

}  // namespace pgc::report
