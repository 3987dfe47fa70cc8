#include "pipeline/partial_labels/seed_names.h"

#include "pipeline/partial_labels/seed_points.h"
#include "pipeline/previous/bipartite_matching.h"
#include "runtime/sort.h"
#include "table/partial_labels.h"

namespace pgc {
namespace {

void report_moved_seeds(const SeedPoints& seeds, const FitResult& fit, const Buffer<int32_t>& components,
                        NoticeCollector& notices) {
  size_t moved_count = 0;
  for_each_index({0, seeds.entries.size()}, 32, [&](size_t i) {
    moved_count += fit.labels[seeds.entries[i].index] != components[seeds.entries[i].label] ? 1 : 0;
  });
  if (moved_count == 0) return;
  notices.add({concat(moved_count, " of ", format_count(seeds.entries.size(), "labeled row"),
                      moved_count == 1 ? " is" : " are", " outside the cluster of their label"),
               "To keep the rows of each label together, also pass the column as \"must_link\" to k-means.",
               "A seed label determines only where its cluster starts."});
}

}  // namespace

std::vector<SeedLabel> name_seeded_clusters(std::vector<Cluster>& clusters, const Dataset& dataset,
                                            const FitResult& fit, const Model* previous,
                                            NoticeCollector& notices) {
  const std::span<const SeedLabel> previous_labels =
      previous != nullptr ? std::span(previous->get_seed_labels()) : std::span<const SeedLabel>();
  if (!dataset.seeds && previous_labels.empty()) return {};
  // By component. The ID of a name is its label.
  Buffer<uint32_t> labels(clusters.size(), PartialLabels::kNone);
  StringPool names;
  if (const SeedPoints* seeds = dataset.seeds.get()) {
    const Buffer<int32_t> components = find_seeded_components(*seeds, dataset.input.get_dense(), fit);
    report_moved_seeds(*seeds, fit, components, notices);
    for_each_index({0, components.size()}, 128, [&](size_t label) {
      names.add(seeds->names[label]);
      if (components[label] != kUnmatched) labels[components[label]] = label;
    });
  }
  if (previous == nullptr) {
    sort_by(clusters, 64, [&](const Cluster& a, const Cluster& b) {
      return std::pair(labels[a.component], a.number) < std::pair(labels[b.component], b.number);
    });
    for (size_t c = 0; c < clusters.size(); ++c) clusters[c].number = static_cast<int32_t>(c + 1);
  }

  std::vector<SeedLabel> seed_labels;
  for_each_index({0, clusters.size()}, 256, [&](size_t c) {
    Cluster& cluster = clusters[c];
    const auto found =
        std::ranges::lower_bound(previous_labels, cluster.number, {}, &SeedLabel::cluster_number);
    const std::string* previous_label =
        found != previous_labels.end() && found->cluster_number == cluster.number ? &found->name : nullptr;
    if (const uint32_t label = labels[cluster.component]; label != PartialLabels::kNone) {
      const std::string name(names.get_text(label));
      // Otherwise the user may have renamed the cluster.
      if (previous_label == nullptr || *previous_label != name) cluster.name = name;
      seed_labels.push_back({name, cluster.number});
    } else if (previous_label != nullptr && names.find(*previous_label) == StringPool::kAbsent) {
      seed_labels.push_back(*found);
    } else if (cluster.name && names.find(*cluster.name) != StringPool::kAbsent) {
      cluster.name.reset();
    }
  });
  return seed_labels;
}

bool has_changed_seed_labels(const Model& model, const FeatureTable& rows,
                             std::span<const int32_t> clusters) {
  // In labels. Rows on the border between two clusters must not cause a new fit.
  constexpr double kMinAgreementGain = 0.5;
  const PartialLabels* row_labels = rows.get_partial_labels().get();
  if (row_labels == nullptr || !row_labels->has_seeds()) return false;
  StringPool names;
  Buffer<int32_t> cluster_numbers;
  for (const auto& [name, number] : model.get_seed_labels()) {
    if (names.add(name) == cluster_numbers.size()) cluster_numbers.push_back(number);
  }
  bool has_new_label = false;
  Buffer<SeedEntry> entries;
  Buffer<double> row_counts(names.size(), 0.0);
  Buffer<double> agreeing_counts(names.size(), 0.0);
  for_each_index({0, rows.row_count()}, 128, [&](size_t row) {
    const uint32_t seed_id = row_labels->get_seed_id(row);
    const Cluster* cluster = seed_id != PartialLabels::kNone ? model.find_cluster(clusters[row]) : nullptr;
    if (cluster == nullptr || rows.get_weight(row) == 0) return;
    const uint32_t label = names.find(row_labels->dictionary->seed_names.get_text(seed_id));
    has_new_label |= label == StringPool::kAbsent;
    if (has_new_label) return;
    entries.push_back({label, static_cast<uint32_t>(cluster->component), 1});
    ++row_counts[label];
    agreeing_counts[label] += cluster->number == cluster_numbers[label] ? 1 : 0;
  });
  if (has_new_label) return true;
  double agreement = 0;
  for (size_t label = 0; label < names.size(); ++label)
    agreement += agreeing_counts[label] / std::max(1.0, row_counts[label]);
  return match_labels(std::move(entries), names.size(), model.get_clusters().size()).agreement >
         agreement + kMinAgreementGain;
}

}  // namespace pgc
