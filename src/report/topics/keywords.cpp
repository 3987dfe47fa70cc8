#include "report/topics/keywords.h"

#include <cmath>

#include "runtime/sort.h"

namespace pgc::report {

void TermCounter::WeightSums::add_weight(size_t index, double weight) {
  while (index >= blocks_.size() * kBlockSize) blocks_.emplace_back(kBlockSize);
  blocks_[index / kBlockSize].add(index % kBlockSize, weight);
}

bool TermCounter::try_add_word(std::string_view word) {
  const uint32_t id = words_.find(word);
  if (id == StringPool::kAbsent) return false;
  WordState& state = word_states_[id];
  if (state.lexeme_id != StringPool::kAbsent &&
      std::exchange(state.last_row_number, row_number_) != row_number_)
    queued_words_.push_back(id);
  return true;
}

void TermCounter::register_word(std::string_view word, std::string_view lexeme) {
  words_.add(word);
  word_states_.push_back({lexeme.empty() ? StringPool::kAbsent : lexemes_.add(lexeme), 0});
  if (last_counted_rows_.size() < lexemes_.size()) last_counted_rows_.push_back(0);
}

void TermCounter::end_row() {
  queued_row_offsets_.push_back(queued_words_.size());
  ++row_number_;
}

void TermCounter::count_row(size_t row_index, size_t cluster_index, double weight) {
  const bool is_noise = cluster_index + 1 == get_overall_index();
  row_weights_.add(cluster_index, weight);
  row_weights_.add(get_overall_index(), weight);
  ++counted_row_count_;
  for_each_index({queued_row_offsets_[row_index], queued_row_offsets_[row_index + 1]}, 512, [&](size_t i) {
    const uint32_t lexeme_id = word_states_[queued_words_[i]].lexeme_id;
    const bool is_new_term =
        std::exchange(last_counted_rows_[lexeme_id], counted_row_count_) != counted_row_count_;
    if (is_new_term) lexeme_weights_.add_weight(lexeme_id, weight);
    if (is_noise) return;
    if (is_new_term)
      cluster_term_weights_.add_weight(cluster_terms_.add(pack_sort_key(cluster_index, lexeme_id)), weight);
    const uint32_t pair_id = cluster_words_.add(pack_sort_key(cluster_index, queued_words_[i]));
    if (pair_id == cluster_word_counts_.size()) cluster_word_counts_.push_back(0);
    ++cluster_word_counts_[pair_id];
  });
}

void TermCounter::clear_rows() {
  queued_words_.clear();
  queued_row_offsets_.resize(1);
}

Buffer<uint32_t> TermCounter::select_spellings() const {
  const Buffer<uint64_t>& pairs = cluster_words_.get_keys();
  const auto get_word = [&](size_t pair_id) { return words_.get_text(get_sort_index(pairs[pair_id])); };
  Buffer<uint32_t> spellings(cluster_terms_.size(), PairMap::kAbsent);
  for_each_index({0, pairs.size()}, 512, [&](size_t pair_id) {
    const uint32_t lexeme_id = word_states_[get_sort_index(pairs[pair_id])].lexeme_id;
    uint32_t& best = spellings[cluster_terms_.find(pack_sort_key(get_sort_value(pairs[pair_id]), lexeme_id))];
    if (best == PairMap::kAbsent || cluster_word_counts_[pair_id] > cluster_word_counts_[best] ||
        (cluster_word_counts_[pair_id] == cluster_word_counts_[best] && get_word(pair_id) < get_word(best)))
      best = pair_id;
  });
  return spellings;
}

void TermCounter::add_keywords(Keywords& keywords) const {
  // Equal fractions of weighted rows can differ by rounding.
  constexpr double kMinLift = 1 + 1e-12;
  const Buffer<uint32_t> spellings = select_spellings();
  const double total_weight = row_weights_.get_total(get_overall_index());
  for_each_index({0, cluster_terms_.size()}, 1024, [&](size_t term_id) {
    const uint64_t pair = cluster_terms_.get_keys()[term_id];
    const size_t cluster_index = get_sort_value(pair);
    const double fraction = cluster_term_weights_.get_total(term_id) / row_weights_.get_total(cluster_index);
    const double lift = fraction / (lexeme_weights_.get_total(get_sort_index(pair)) / total_weight);
    if (!(lift > kMinLift)) return;
    const uint32_t word_id = get_sort_index(cluster_words_.get_keys()[spellings[term_id]]);
    keywords.add_item(cluster_index, {fraction * std::log(lift), std::string(words_.get_text(word_id))});
  });
}

}  // namespace pgc::report
