// The rows of a table with their clusters under a model or a labeling: the input of profiles, rules and
// plots.
#pragma once

#include <string>

#include "model/model.h"
#include "model/notice_collector.h"
#include "quality/cluster_members.h"

namespace pgc::report {

struct ClusterIdentity {
  int32_t number = 0;
  std::optional<std::string> name;
};

// The clusters of the rows of a FeatureTable.
struct RowLabeling {
  static constexpr int32_t kNoCluster = -1;

  // Indexed by table row: a cluster index as in ClusteredRows, or kNoCluster.
  Buffer<int32_t> row_labels;
  // In ascending order of number.
  std::vector<ClusterIdentity> clusters;
  MemoryReservation clusters_memory = {};
};

class ClusteredRows {
 public:
  // `table` must match `model`, which must outlive this object. Rows of weight 0 are excluded.
  // `labeling`, if not null, receives the cluster of each table row.
  ClusteredRows(const FeatureTable& table, const Model& model, NoticeCollector& notices,
                RowLabeling* labeling = nullptr);
  // `table` must match `encoding`. `model` is the model that produced `labeling`, if any. Both must outlive
  // this object.
  ClusteredRows(const FeatureTable& table, const Encoding& encoding, const RowLabeling& labeling,
                const Model* model = nullptr);

  // Null if the clusters are the values of a column.
  const Model* find_model() const { return model_; }
  const Encoding& get_encoding() const { return encoding_; }
  const std::vector<Feature>& get_features() const { return encoding_.get_features(); }
  // The distinct rows in canonical order, in the data's units. NaN is missing, and a category is its code.
  // Equal rows in different clusters are distinct.
  const Points& get_rows() const { return contents_.rows; }
  size_t get_skipped_count() const { return contents_.skipped_count; }
  // The distinct rows that the model cannot assign, in the same form as get_rows().
  const Points& get_skipped_rows() const { return contents_.skipped_rows; }

  // A cluster index refers to the list of clusters, and noise has the index after the last. Clusters may
  // be empty.
  size_t get_label_count() const { return members_.get_cluster_count(); }
  size_t get_noise_index() const { return contents_.clusters.size(); }
  // The cluster index of each row.
  Labels get_labels() const { return contents_.labels; }
  // Like get_labels(), but with -1 for noise.
  Buffer<int32_t> make_cluster_labels() const;
  const ClusterMembers& get_members() const { return members_; }
  int32_t get_cluster_number(size_t cluster_index) const {
    return cluster_index == get_noise_index() ? 0 : contents_.clusters[cluster_index].number;
  }
  // Null for noise, and for a cluster without a name.
  const std::string* find_name(size_t cluster_index) const;
  void set_name(size_t cluster_index, std::string name);
  // "Cluster 3", "3: loyal", "Noise".
  std::string format_title(size_t cluster_index) const;
  // The indices of the nonempty clusters, including noise, in ascending order.
  Buffer<uint32_t> get_nonempty_clusters() const;

 private:
  struct Contents {
    Points rows;
    Buffer<int32_t> labels;
    size_t skipped_count = 0;
    Points skipped_rows;
    std::vector<ClusterIdentity> clusters;
    MemoryReservation clusters_memory;
  };

  ClusteredRows(const Encoding& encoding, const Model* model, Contents contents);
  static Contents predict_contents(const FeatureTable& table, const Model& model, NoticeCollector& notices,
                                   RowLabeling* labeling);
  static Contents collect_contents(const FeatureTable& table, const Encoding& encoding,
                                   const RowLabeling& labeling, bool has_model);

  const Encoding& encoding_;
  const Model* model_;
  Contents contents_;
  ClusterMembers members_;
};

// Throws for metric 'precomputed', which has distances but no features.
void require_features(const PreprocessingOptions& options);

}  // namespace pgc::report
