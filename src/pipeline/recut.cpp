#include "pipeline/recut.h"

#include "methods/capabilities/stored_hierarchy.h"
#include "model/reduced_state.h"
#include "pipeline/pipeline.h"
#include "preprocessing/sparse/sparse_encoding.h"

namespace pgc {
namespace {

// Has only what the cluster statistics require. Its ranges serve them as units.
Dataset restore_unreduced_dataset(const ReducedState& state, const Encoding& encoding,
                                  const Dataset& components) {
  Points points(state.get_parameters().hierarchy_points->unpack_points(),
                components.input.get_dense().weights);
  points.space = encoding.get_space();
  return {
      encoding, std::move(points), {}, Buffer<ValueRange>(encoding.get_active_features().size(), {0, 1}), {}};
}

}  // namespace

Model cut_model_tree(const Model& model, std::optional<int64_t> k, std::optional<double> height,
                     NoticeCollector& notices) {
  const ReducedState* reduced = model.get_state().get_reduced_state();
  const StoredHierarchy* stored =
      (reduced != nullptr ? reduced->get_inner_state() : model.get_state()).get_stored_hierarchy();
  if (stored == nullptr) {
    throw Error(
        ErrorCode::invalid_parameter,
        concat("cannot cut this ", model.get_spec().get_name(), " model because it stores no hierarchy"),
        "Fit the model on feature columns with cluster.agglomerative or cluster.divisive.");
  }
  reject_sparse_encoding(model.get_encoding(), "cut", "Fit again with the new \"k\" or \"height\".");
  if (!k && !height) {
    throw Error(ErrorCode::invalid_parameter, "cluster.cut requires \"k\" or \"height\"",
                "Specify one of them, as in cluster.cut(model, k => 5).");
  }
  Json overrides = Json::make_object();
  overrides.set("k", k ? Json(*k) : Json()).set("height", height ? Json::make_unvalidated(*height) : Json());
  const auto spec =
      std::make_shared<const MethodSpec>(model.get_spec().override_options(overrides.get_view()));

  const Method& method = spec->get_method();
  Dataset dataset = stored->restore_dataset(reduced != nullptr ? reduced->get_reduction().get_encoding()
                                                               : model.get_encoding());
  FitResult fit = method.get_hierarchy_builder()->cut_tree(stored->get_hierarchy(), dataset.input, dataset,
                                                           method.get_k().value_or(0));
  if (reduced != nullptr) {
    const ReducedDataset components{reduced->get_parameters().reduction, std::move(dataset)};
    dataset = restore_unreduced_dataset(*reduced, model.get_encoding(), components.dataset);
    fit = lift_reduced_fit(method, dataset, components, std::move(fit));
    if (const auto flag = model.get_summary().statistics.get_view().find("approximate"))
      fit.statistics.details.set("approximate", Json(*flag));
  }
  notices.increment_fit_count();
  Model cut_model = make_model(spec, dataset, fit, model.get_summary().row_counts, notices);
  cut_model.set_training_distributions(model.get_training_distributions());
  return cut_model;
}

}  // namespace pgc
