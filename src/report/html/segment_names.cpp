#include "report/html/segment_names.h"

#include <map>
#include <ranges>

#include "report/formatting.h"
#include "report/html/plain_language.h"
#include "table/text_folding.h"

namespace pgc::report {
namespace {

constexpr size_t kMaxTraitCount = 12;
constexpr size_t kMaxPhrasePartBytes = 40;

// Cohen's threshold for a medium effect size.
constexpr double kMediumDifference = 0.5;

using Phrases = std::vector<std::string>;

std::string format_boolean_phrase(const std::string& column_words, bool value) {
  return value ? column_words : concat("no ", column_words);
}

std::string format_category_phrase(const std::string& column_words, const std::string& level) {
  if (const std::optional<bool> value = parse_boolean_label(level); value && level.size() > 1)
    return format_boolean_phrase(column_words, *value);
  // A category such as "No internet service" needs no column name.
  if (std::ranges::count(level, ' ') >= 2 || fold_text(level).contains(fold_text(column_words))) return level;
  const bool is_code = level.size() <= 2 || (level[0] >= '0' && level[0] <= '9');
  return is_code ? concat(column_words, " ", level) : concat(level, " ", column_words);
}

// "orders" for "num orders".
std::optional<std::string> find_counted_noun(const std::string& column_words) {
  for (const std::string_view prefix : {"num of ", "num ", "number of ", "n "}) {
    if (column_words.starts_with(prefix)) return column_words.substr(prefix.size());
  }
  return std::nullopt;
}

std::string format_trait_phrase(const Feature& feature, const FeatureProfile& profile, size_t cluster_index) {
  const ClusterFeatureProfile& cluster = profile.clusters[cluster_index];
  const std::string words = truncate_text(format_column_words(feature.name), kMaxPhrasePartBytes);
  const bool is_high = cluster.difference > 0;
  if (cluster.top_lift_level) {
    const auto [level, fraction] = *cluster.top_lift_level;
    if (fraction <= 0.5 || !is_high) return {};
    if (feature.levels->get_code(level) == kMissingCode) return concat("unknown ", words);
    return format_category_phrase(words,
                                  truncate_text(feature.levels->format_label(level), kMaxPhrasePartBytes));
  }
  if (profile.is_binary && !profile.is_normalized())
    return (cluster.statistics.mean > 0.5) == is_high ? format_boolean_phrase(words, is_high) : "";
  if (profile.center_kind == CenterKind::circular_mean)
    return concat(words, " around ", format_value(cluster.statistics.mean, feature.unit, 2));
  if (feature.unit != Unit::number && feature.unit != Unit::interval)
    return concat(is_high ? "late " : "early ", words);
  const std::optional<std::string> counted_noun = find_counted_noun(words);
  const Quartiles& quartiles = cluster.statistics.quartiles;
  if (!is_high && quartiles[0] == 0 && quartiles[2] == 0 && profile.overall.quartiles[0] == 0)
    return concat("no ", counted_noun.value_or(words));
  if (counted_noun && std::abs(cluster.difference) >= kMediumDifference)
    return concat(is_high ? "many " : "few ", *counted_noun);
  if (std::abs(cluster.difference) < kMediumDifference)
    return concat(is_high ? "above" : "below", "-average ", words);
  return concat(std::abs(cluster.difference) >= 2 ? "very " : "", is_high ? "high " : "low ", words);
}

// The difference of a transformed feature can be due to its tail. Its summary would then show two nearly
// equal medians.
bool has_typical_median(const FeatureProfile& profile, size_t cluster_index) {
  const Quartiles& overall = profile.overall.quartiles;
  return profile.center_kind == CenterKind::median &&
         std::abs(profile.clusters[cluster_index].statistics.center - overall[1]) <
             0.02 * (overall[2] - overall[0]) &&
         std::abs(profile.clusters[cluster_index].difference) < kMediumDifference;
}

Phrases list_trait_phrases(const Profile& profile, size_t cluster_index) {
  Phrases phrases;
  for (Trait& trait : find_traits(profile, cluster_index)) {
    if (!trait.phrase.empty()) phrases.push_back(std::move(trait.phrase));
  }
  return phrases;
}

Phrases list_keyword_phrases(const Keywords& keywords, size_t cluster_index) {
  Phrases phrases;
  for (const Keyword& keyword : keywords.get_items(cluster_index))
    phrases.push_back(truncate_text(keyword.word, kMaxPhrasePartBytes));
  return phrases;
}

// Each name has the first `phrase_count` of its `candidates`. If another has the same ones, it also has the
// first candidate that not all of those have.
std::vector<std::string> join_distinct_names(const std::vector<Phrases>& candidates, size_t phrase_count) {
  std::vector<std::string> names(candidates.size());
  std::map<Phrases, std::vector<size_t>> duplicate_groups;
  for (size_t i = 0; i < candidates.size(); ++i) {
    auto phrases = candidates[i] | std::views::take(phrase_count) | std::ranges::to<Phrases>();
    for (const std::string& phrase : phrases) append_list_item(names[i], phrase);
    std::ranges::sort(phrases);
    duplicate_groups[phrases].push_back(i);
  }
  for (const std::vector<size_t>& group : duplicate_groups | std::views::values) {
    for (const size_t i : group) {
      check_for_interrupts();
      const auto distinctive = std::ranges::find_if_not(candidates[i], [&](const std::string& phrase) {
        return std::ranges::all_of(
            group, [&](size_t other) { return std::ranges::contains(candidates[other], phrase); });
      });
      if (distinctive != candidates[i].end()) append_list_item(names[i], *distinctive);
    }
  }
  return names;
}

}  // namespace

std::vector<Trait> find_traits(const Profile& profile, size_t cluster_index) {
  std::vector<Trait> traits;
  for (const uint32_t f : profile.rank_cluster_features(cluster_index)) {
    const FeatureProfile& feature_profile = profile.get_feature(f);
    if (traits.size() == kMaxTraitCount ||
        !(std::abs(feature_profile.clusters[cluster_index].difference) >= Profile::kSmallDifference))
      break;
    if (has_typical_median(feature_profile, cluster_index)) continue;
    std::string phrase =
        format_trait_phrase(profile.get_clustered_rows().get_features()[f], feature_profile, cluster_index);
    const auto is_duplicate = [&](const Trait& trait) {
      return fold_text(trait.phrase) == fold_text(phrase);
    };
    if (phrase.empty() || std::ranges::none_of(traits, is_duplicate))
      traits.push_back({f, std::move(phrase)});
  }
  return traits;
}

std::vector<std::string> suggest_names(const Profile& profile, const Profile* outcome_profile,
                                       const Topics& topics, std::span<const uint32_t> cluster_indices) {
  const bool has_vectors = is_vector_model(profile.get_clustered_rows().get_encoding());
  const bool uses_keywords = has_vectors && topics.keywords;
  const Profile* trait_profile = has_vectors ? outcome_profile : &profile;
  std::vector<Phrases> candidates;
  for (const uint32_t c : cluster_indices) {
    check_for_interrupts();
    candidates.push_back(uses_keywords              ? list_keyword_phrases(topics.keywords.value(), c)
                         : trait_profile != nullptr ? list_trait_phrases(*trait_profile, c)
                                                    : Phrases());
    if (!has_vectors && candidates.back().empty()) candidates.back().emplace_back("no dominant trait");
  }
  std::vector<std::string> names = join_distinct_names(candidates, uses_keywords ? 3 : 2);
  for (std::string& name : names) name = capitalize_text(std::move(name));
  return names;
}

}  // namespace pgc::report
