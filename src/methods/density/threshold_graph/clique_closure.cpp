#include "methods/density/threshold_graph/clique_closure.h"

#include <bit>

#include "methods/density/threshold_graph/distance_scan.h"
#include "runtime/error.h"
#include "runtime/parallel.h"

namespace pgc::density {
namespace {

constexpr size_t kWordBits = 64;
// In CPU cycles.
constexpr size_t kMaxCliqueSearchCost = 50'000'000'000;
constexpr const char* kCliqueSearchHint = R"(Decrease "height" or "overlap", or use cluster.ling.)";

uint64_t get_vertex_bit(size_t vertex) { return uint64_t{1} << (vertex % kWordBits); }

template <class Body>
void for_each_vertex_in_word(size_t word_index, uint64_t word, const Body& body) {
  for (; word != 0; word &= word - 1) body(word_index * kWordBits + std::countr_zero(word));
}

// Listing the maximal cliques of the initial graph can take exponential time. But a clique of more than
// `overlap` rows lies in exactly one cluster, so the search stops at that size and grows the clique into its
// cluster. That adds edges, so the search repeats until it adds none.
class CliqueClosure {
 public:
  CliqueClosure(InputView points, std::span<const uint32_t> component, double reduced_radius, size_t overlap)
      : overlap_(static_cast<double>(overlap)),
        word_count_((component.size() + kWordBits - 1) / kWordBits),
        adjacency_(component.size(), word_count_, 0),
        common_(std::min(overlap, component.size()) + 1, word_count_),
        candidates_(common_.row_count(), word_count_),
        member_bits_(word_count_, 0),
        link_weights_(component.size(), 0.0) {
    for (const uint32_t point : component) weights_.push_back(std::max(1.0, points.weights[point]));
    const DistanceScan scan(points, component);
    parallel_for(component.size(), scan.estimate_cost(), [&](size_t vertex) {
      uint64_t* row = adjacency_[vertex];
      scan.for_each_distance(component[vertex], [&](size_t other, double distance) {
        row[other / kWordBits] |= distance <= reduced_radius ? get_vertex_bit(other) : 0;
      });
      row[vertex / kWordBits] &= ~get_vertex_bit(vertex);
    });
  }

  // The members are indices of the component, in ascending order.
  CliqueList find_clusters() && {
    const size_t vertex_count = weights_.size();
    do {
      has_new_edges_ = false;
      clusters_ = {};
      entries_.clear();
      last_entries_.assign(vertex_count, kNoEntry);
      std::ranges::fill(common_.get_row(0), ~uint64_t{0});
      std::ranges::fill(candidates_.get_row(0), ~uint64_t{0});
      for (size_t vertex = 0; vertex < vertex_count; ++vertex) visit_vertex(vertex, 0);
    } while (has_new_edges_);
    return std::move(clusters_);
  }

 private:
  static constexpr uint32_t kNoEntry = UINT32_MAX;
  // An element of the linked list of a vertex's clusters.
  struct Entry {
    uint32_t cluster;
    uint32_t previous;
  };

  void add_cost(size_t cost) {
    poller_.add_cost(cost);
    total_cost_ += cost;
    if (total_cost_ <= kMaxCliqueSearchCost) return;
    throw Error(ErrorCode::limit_exceeded, "clique search exceeded its limit", kCliqueSearchHint,
                concat("A connected group of ", weights_.size(), " distinct rows has too many cliques."));
  }

  // The largest known cluster that contains `clique_`, or an empty span.
  std::span<const uint32_t> find_enclosing_cluster() {
    std::span<const uint32_t> largest;
    for (uint32_t entry = last_entries_[clique_.back()]; entry != kNoEntry;
         entry = entries_[entry].previous) {
      add_cost(64);
      const std::span<const uint32_t> members = clusters_.get_members(entries_[entry].cluster);
      const auto is_member = [&](uint32_t vertex) { return std::ranges::binary_search(members, vertex); };
      if (members.size() > largest.size() && std::ranges::all_of(clique_, is_member)) largest = members;
    }
    return largest;
  }

  // One step of the Bron-Kerbosch algorithm (1973): visits the cliques that extend `clique_`, of total
  // `weight`, by `vertex`. The recursion depth is at most `overlap` + 1.
  void visit_vertex(size_t vertex, double weight) {
    const size_t depth = clique_.size();
    candidates_[depth][vertex / kWordBits] &= ~get_vertex_bit(vertex);
    clique_.push_back(vertex);
    weight += weights_[vertex];
    const std::span<const uint32_t> enclosing = find_enclosing_cluster();
    if (weight <= overlap_) {
      visit_extensions(enclosing, weight);
    } else if (enclosing.empty()) {
      grow_cluster();
    }
    clique_.resize(depth);
  }

  void visit_extensions(std::span<const uint32_t> enclosing, double weight) {
    const size_t depth = clique_.size();
    add_cost(64 + 4 * word_count_ + 2 * enclosing.size());
    uint64_t common_bits = 0;
    for (size_t w = 0; w < word_count_; ++w) {
      common_bits |= common_[depth][w] = common_[depth - 1][w] & adjacency_[clique_.back()][w];
      candidates_[depth][w] = candidates_[depth - 1][w] & common_[depth][w];
    }
    if (common_bits == 0) return add_cluster(clique_);
    // Any other cluster has a vertex outside `enclosing`, which therefore serves as the pivot.
    Buffer<uint64_t> branches(candidates_.get_row(depth));
    for (const uint32_t vertex : enclosing) branches[vertex / kWordBits] &= ~get_vertex_bit(vertex);
    for (size_t w = 0; w < word_count_; ++w)
      for_each_vertex_in_word(w, branches[w], [&](size_t vertex) { visit_vertex(vertex, weight); });
  }

  // Adds each vertex that has links to more than `overlap` rows of the cluster, and links all members.
  void grow_cluster() {
    Buffer<uint32_t> members = clique_;
    for (const uint32_t vertex : members) member_bits_[vertex / kWordBits] |= get_vertex_bit(vertex);
    Buffer<uint32_t> linked;
    for (size_t i = 0; i < members.size(); ++i) {
      const uint32_t member = members[i];
      size_t link_count = 0;
      for (size_t w = 0; w < word_count_; ++w) {
        for_each_vertex_in_word(w, adjacency_[member][w] & ~member_bits_[w], [&](size_t vertex) {
          ++link_count;
          if (link_weights_[vertex] == 0) linked.push_back(vertex);
          link_weights_[vertex] += weights_[member];
          if (link_weights_[vertex] <= overlap_) return;
          member_bits_[w] |= get_vertex_bit(vertex);
          members.push_back(vertex);
        });
      }
      add_cost(64 + 2 * word_count_ + 8 * link_count);
    }
    for (const uint32_t vertex : linked) link_weights_[vertex] = 0;
    for (const uint32_t member : members) {
      add_cost(2 * word_count_);
      uint64_t* row = adjacency_[member];
      row[member / kWordBits] |= get_vertex_bit(member);
      uint64_t new_bits = 0;
      for (size_t w = 0; w < word_count_; ++w) {
        new_bits |= member_bits_[w] & ~row[w];
        row[w] |= member_bits_[w];
      }
      row[member / kWordBits] &= ~get_vertex_bit(member);
      has_new_edges_ |= new_bits != 0;
    }
    std::ranges::fill(member_bits_, 0);
    add_cluster(std::move(members));
  }

  void add_cluster(Buffer<uint32_t> members) {
    add_cost(128 * members.size());
    std::ranges::sort(members);
    for (const uint32_t vertex : members) {
      entries_.push_back({static_cast<uint32_t>(clusters_.size()), last_entries_[vertex]});
      last_entries_[vertex] = entries_.size() - 1;
    }
    clusters_.members.append(members);
    clusters_.finish_clique();
  }

  double overlap_;
  size_t word_count_;
  Buffer<double> weights_;
  BasicMatrix<uint64_t> adjacency_;
  bool has_new_edges_ = false;

  Buffer<uint32_t> clique_;
  // By the size of `clique_`: the vertices that are adjacent to all of it, and those not yet visited.
  BasicMatrix<uint64_t> common_;
  BasicMatrix<uint64_t> candidates_;

  // Zero between the calls of grow_cluster().
  Buffer<uint64_t> member_bits_;
  Buffer<double> link_weights_;

  CliqueList clusters_;
  Buffer<Entry> entries_;
  Buffer<uint32_t> last_entries_;
  size_t total_cost_ = 0;
  InterruptPoller poller_;
};

}  // namespace

void add_overlapping_clusters(InputView points, std::span<const uint32_t> component, double reduced_radius,
                              size_t overlap, CliqueList& clusters) {
  if (overlap == 0 || component.size() <= 2) {
    clusters.members.append(component);
    return clusters.finish_clique();
  }
  if (component.size() > kMaxCliqueSearchPointCount) {
    throw Error(ErrorCode::limit_exceeded,
                concat("too many connected rows for the clique search: ", component.size()),
                kCliqueSearchHint,
                concat("At most ", kMaxCliqueSearchPointCount,
                       R"( distinct rows may be connected by distances within "height".)"));
  }
  const CliqueList found = CliqueClosure(points, component, reduced_radius, overlap).find_clusters();
  for_each_index({0, found.size()}, 256, [&](size_t c) {
    for (const uint32_t vertex : found.get_members(c)) clusters.members.push_back(component[vertex]);
    clusters.finish_clique();
  });
}

}  // namespace pgc::density
