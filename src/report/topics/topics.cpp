#include "report/topics/topics.h"

#include "report/html_markup.h"

namespace pgc::report {

bool is_vector_model(const Encoding& encoding) {
  constexpr size_t kMinVectorLength = 32;
  const std::vector<Feature>& features = encoding.get_features();
  if (!encoding.has_names()) return features.size() >= kMinVectorLength;
  size_t run_length = 0;
  for (size_t f = 0; f < features.size(); ++f) {
    const bool is_element = f > 0 && features[f].column == features[f - 1].column &&
                            features[f].name == concat(features[f].column, "[", run_length + 1, "]");
    run_length = is_element ? run_length + 1 : 1;
    if (run_length == kMinVectorLength) return true;
  }
  return false;
}

std::string render_keywords(const Topics& topics, size_t cluster_index) {
  if (!topics.keywords) return {};
  std::string words;
  for (const Keyword& keyword : topics.keywords->get_items(cluster_index))
    append_list_item(words, format_text(keyword.word));
  return words.empty() ? words : format_element("b", words);
}

std::string render_exemplars(const Topics& topics, size_t cluster_index) {
  if (!topics.exemplars) return {};
  std::string keys;
  std::string items;
  for (const Exemplar& exemplar : topics.exemplars->get_items(cluster_index)) {
    const std::string key = exemplar.is_key_null ? "" : format_text(exemplar.text_key);
    if (!exemplar.excerpt.empty()) {
      items +=
          format_element("li", concat(key.empty() ? key : format_element("code", key, R"( class="muted")"),
                                      format_text(exemplar.excerpt)));
    } else if (!key.empty()) {
      append_list_item(keys, key);
    }
  }
  if (!keys.empty()) items += format_element("li", concat("Typical rows: ", keys));
  return items.empty() ? items : format_element("ul", items, R"( class="exemplars")");
}

}  // namespace pgc::report
