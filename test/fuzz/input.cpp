// Passes each input to the type named in FUZZ_TYPE, as its text and as its binary form, and puts whatever is
// accepted to use. An input error is acceptable. A crash, an internal error or work that ignores a cancel is
// not.
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "model/model_diff.h"
#include "model/model_io.h"
#include "pipeline/pipeline.h"
#include "pipeline/recut.h"
#include "runtime/error.h"
#include "runtime/execution_context.h"
#include "runtime/random.h"

namespace pgc {
namespace {

using Clock = std::chrono::steady_clock;

struct Canceled {};

ValueType fuzzed_type;
constinit Clock::time_point deadline;  // NOLINT(bugprone-throwing-static-initialization)

void require(bool condition, const char* description) {
  if (condition) return;
  std::fprintf(stderr, "failed: %s\n", description);
  std::abort();
}

template <class Use>
void run_with_deadline(const Use& use) {
  deadline = Clock::now() + std::chrono::milliseconds(100);
  try {
    use();
  } catch (const Error& error) {
    require(error.get_code() != ErrorCode::internal, error.what());
  } catch (const Canceled&) {  // NOLINT(bugprone-empty-catch)
    // An option may ask for any amount of work.
  }
}

std::string print_json(const Json& json) {
  const Buffer<char> text = json.serialize();
  return {text.data(), text.size()};
}

// Rows near the specified value of each column, then rows with missing values and extremes if
// `has_edge_cases`.
FeatureTable make_rows(std::vector<Column> columns, std::span<const double> typical_values,
                       bool has_edge_cases) {
  constexpr std::array kEdgeValues{0.0, -1.0, 1e99, -1e300, 1e-300, std::numeric_limits<double>::quiet_NaN()};
  constexpr size_t kRegularRowCount = 14;
  for (Column& column : columns) {
    if (column.is_text()) column.dictionary = std::make_shared<StringDictionary>();
  }
  FeatureTable table(std::move(columns), true, false);
  SplitMix64 random(1);
  for (size_t row = 0; row < kRegularRowCount + (has_edge_cases ? kEdgeValues.size() : 0); ++row) {
    table.add_row();
    for (size_t c = 0; c < typical_values.size(); ++c) {
      if (table.get_columns()[c].is_text()) {
        table.set_text(c, concat("v", random.next_below(4)));
      } else {
        const double regular_value = typical_values[c] + static_cast<double>(random.next_below(6));
        *table.get_cells(c, 1) = row < kRegularRowCount ? regular_value : kEdgeValues[row - kRegularRowCount];
      }
    }
  }
  return table;
}

FeatureTable make_rows_for_model(const Model& model, bool has_edge_cases) {
  std::vector<Column> columns;
  std::vector<double> means;
  for (const Feature& feature : model.get_encoding().get_features()) {
    const bool is_text = feature.is_categorical() && feature.levels->is_text();
    columns.push_back({.name = feature.name,
                       .kind = is_text ? ColumnKind::text : ColumnKind::scalar,
                       .unit = feature.unit});
    means.push_back(std::round(feature.mean));
  }
  return make_rows(std::move(columns), means, has_edge_cases);
}

void fit_and_store(const FeatureTable& rows, const std::shared_ptr<const MethodSpec>& spec) {
  NoticeCollector notices;
  const PipelineResult result = fit_predict(rows, spec, OutputLevel::memberships, notices);
  if (!result.model) return;
  const std::string text = print_json(result.model->save());
  try {
    parse_text(text, ValueType::model);
  } catch (const Error& error) {
    require(error.get_code() == ErrorCode::out_of_memory,
            concat("a fitted model does not open: ", error.what()).c_str());
  }
}

void use_model(const std::shared_ptr<const Model>& model) {
  NoticeCollector notices;
  for (const bool has_edge_cases : {false, true})
    run_with_deadline([&] {
      score_table(*model, make_rows_for_model(*model, has_edge_cases), OutputLevel::memberships, notices);
    });
  run_with_deadline([&] { diff_models(*model, *model); });
  run_with_deadline([&] { print_json(cut_model_tree(*model, 2, {}, notices).save()); });
  run_with_deadline([&] { print_json(cut_model_tree(*model, {}, 0.5, notices).save()); });
  run_with_deadline([&] {
    fit_and_store(make_rows_for_model(*model, false),
                  std::make_shared<const MethodSpec>(model->get_spec(), model));
  });
}

void use_method(const std::shared_ptr<const MethodSpec>& spec) {
  const std::array typical_values{1.0, 20.0, 0.0};
  run_with_deadline([&] {
    fit_and_store(make_rows({{.name = "a"}, {.name = "b"}}, std::span(typical_values).first(2), false), spec);
  });
  run_with_deadline([&] {
    fit_and_store(make_rows({{.name = "a"}, {.name = "b"}, {.name = "c", .kind = ColumnKind::text}},
                            typical_values, true),
                  spec);
  });
}

std::string print_binary(const Json& json) {
  const Buffer<char> bytes = encode_binary(json);
  return {bytes.data(), bytes.size()};
}

// The encoding of a datum is not validated, but must be safe to read even if the datum is corrupt.
void read_as_datum(std::string_view input) {
  for (const ModelParts parts : {ModelParts::without_clusters, ModelParts::without_state, ModelParts::all})
    run_with_deadline([&] { Model::load(decode_binary(input), parts); });
  run_with_deadline([&] { print_json(Json(decode_binary(input))); });
}

void test_input(std::string_view input) {
  read_as_datum(input);
  std::optional<Json> accepted;
  run_with_deadline([&] { accepted = parse_binary(input, fuzzed_type); });
  run_with_deadline([&] { accepted = parse_binary("\1" + std::string(input), fuzzed_type); });
  run_with_deadline([&] { accepted = parse_binary(print_binary(Json::parse(input)), fuzzed_type); });
  run_with_deadline([&] { accepted = parse_text(input, fuzzed_type); });
  // As in the server, a value is rejected if it cannot be printed.
  std::string text;
  if (accepted) run_with_deadline([&] { text = print_json(*accepted); });
  if (text.empty()) return;

  // No error is expected from here to the uses: what was accepted must open again, as it is.
  deadline = Clock::time_point::max();
  require(text == print_json(parse_text(text, fuzzed_type)), "a value prints as it was read");
  const std::string bytes = print_binary(*accepted);
  require(bytes == print_binary(parse_binary(bytes, fuzzed_type)), "a value is sent as it was received");
  const JsonView stored = decode_binary(bytes);
  if (Model::is_model(stored)) {
    use_model(std::make_shared<const Model>(Model::load(stored)));
  } else {
    use_method(std::make_shared<const MethodSpec>(stored));
  }
}

}  // namespace
}  // namespace pgc

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  using namespace pgc;
  const char* type = std::getenv("FUZZ_TYPE");
  fuzzed_type = type != nullptr && std::string_view(type) == "method" ? ValueType::method : ValueType::model;
  budget::set_statement_limit(size_t{64} << 20);
  set_host_callbacks({.is_interrupt_pending = [] { return Clock::now() > deadline; },
                      .handle_interrupt = [] { throw Canceled(); }});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  pgc::test_input({reinterpret_cast<const char*>(data), size});
  // The mutator must not be canceled.
  pgc::deadline = pgc::Clock::time_point::max();
  pgc::require(pgc::budget::get_reserved_bytes() == 0, "all reserved bytes are released");
  return 0;
}
