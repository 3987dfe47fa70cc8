// A cluster's keywords: the terms that are frequent in its rows and infrequent in the others.
#pragma once

#include <string>

#include "linalg/reproducible_sums.h"
#include "report/topics/top_items.h"
#include "runtime/string_pool.h"

namespace pgc::report {

struct Keyword {
  // p ln(p / q), where p is the fraction of the cluster's rows that contain the term, and q that of all rows:
  // the term's contribution to the Kullback-Leibler divergence between the two.
  double score = 0;
  // The spelling that most of the cluster's rows use; on a tie, the first in byte order.
  std::string word;

  bool operator<(const Keyword& other) const {
    return score != other.score ? score > other.score : word < other.word;
  }
  size_t get_heap_bytes() const { return word.size(); }
};
using Keywords = TopItems<Keyword>;

// Counts the rows that contain each term, by cluster. A term is the set of words that have one lexeme. The
// counts do not depend on the order of the rows.
class TermCounter {
 public:
  // Noise has the cluster index `cluster_count`.
  explicit TermCounter(size_t cluster_count) : row_weights_(cluster_count + 2) {}

  // Adds `word` to the current row, if register_word() has received it. Returns whether it has.
  bool try_add_word(std::string_view word);
  // An empty `lexeme` makes `word` a stop word.
  void register_word(std::string_view word, std::string_view lexeme);
  // Queues the current row until its cluster is known.
  void end_row();

  // Counts the queued row at `row_index`. `weight` must be positive.
  void count_row(size_t row_index, size_t cluster_index, double weight);
  void clear_rows();

  // Adds the terms that have a positive score.
  void add_keywords(Keywords& keywords) const;

 private:
  struct PairHash {
    uint64_t operator()(uint64_t pair) const { return mix64(pair); }
  };
  // Its keys are a cluster index in the upper 32 bits, and the ID of a word or lexeme in the lower.
  using PairMap = DenseIdMap<uint64_t, PairHash>;

  // A growing array of reproducible sums.
  class WeightSums {
   public:
    void add_weight(size_t index, double weight);
    double get_total(size_t index) const { return blocks_[index / kBlockSize].get_total(index % kBlockSize); }

   private:
    static constexpr size_t kBlockSize = 256;
    std::vector<ReproducibleSums> blocks_;
  };

  struct WordState {
    // StringPool::kAbsent for a stop word.
    uint32_t lexeme_id;
    // The last row that contains the word, so that it is queued once for each row.
    uint64_t last_row_number;
  };

  size_t get_overall_index() const { return row_weights_.size() - 1; }
  // By the ID of a pair in `cluster_terms_`, that of its most frequent pair in `cluster_words_`.
  Buffer<uint32_t> select_spellings() const;

  StringPool words_;
  Buffer<WordState> word_states_;
  StringPool lexemes_;
  // By lexeme: the last counted row that contains it.
  Buffer<uint64_t> last_counted_rows_;
  uint64_t row_number_ = 1;
  uint64_t counted_row_count_ = 0;

  Buffer<uint32_t> queued_words_;
  Buffer<size_t> queued_row_offsets_{1, 0};

  // By cluster index, then for all rows.
  ReproducibleSums row_weights_;
  WeightSums lexeme_weights_;
  PairMap cluster_terms_;
  WeightSums cluster_term_weights_;
  PairMap cluster_words_;
  Buffer<uint64_t> cluster_word_counts_;
};

}  // namespace pgc::report
