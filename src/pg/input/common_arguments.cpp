#include "pg/input/common_arguments.h"
#include "pg/input/source_argument.h"

#include "pg/bridge/error_boundary.h"
#include "pg/bridge/text.h"
#include "pg/input/source_srid.h"
#include "pg/types/model_datum.h"
#include "report/clustered_rows.h"

namespace pgc::pg {

Model get_model_argument(const Arguments& arguments) {
  Model model = load_model(arguments.get_required("model"));
  report::require_features(model.get_spec().get_preprocessing_options());
  return model;
}

std::shared_ptr<const MethodSpec> get_method_argument(const Arguments& arguments) {
  const MethodOrModel argument(arguments.get_required("method"));
  return argument.model ? std::shared_ptr<const MethodSpec>(argument.model, &argument.model->get_spec())
                        : resolve_source_metric(argument.spec, arguments);
}

size_t get_count_argument(const Arguments& arguments, std::string_view name, int64_t min_value,
                          int64_t max_value) {
  return Json(DatumGetInt32(arguments.get_required(name))).get_view(name).get_integer(min_value, max_value);
}

size_t get_enum_argument(const Arguments& arguments, std::string_view name,
                         std::span<const std::string_view> names) {
  return Json(get_text(arguments.get_required(name))).get_view(name).parse_enum(names);
}

Datum make_text_result(std::string_view utf8) {
  return call_postgres([&] { return make_text_datum(utf8); });
}

}  // namespace pgc::pg
