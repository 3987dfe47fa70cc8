#include "model/model_io.h"

#include "model/model.h"
#include "runtime/error.h"
#include "runtime/json_encoding.h"
#include "runtime/json_text.h"

namespace pgc {
namespace {

constexpr char kTextBinaryVersion = 1;

// Calls release_input() before the output is built.
Json canonicalize(JsonView input, ValueType type, const auto& release_input) {
  const auto save = [&](const auto& loaded) {
    release_input();
    return loaded.save();
  };
  return type == ValueType::model || Model::is_model(input) ? save(Model::load(input))
                                                            : save(MethodSpec(input));
}

Json canonicalize_text(std::string_view utf8, ValueType type) {
  Json input = Json::parse(utf8);
  return canonicalize(input.get_view(), type, [&] { input = Json(); });
}

// Returns parse(), and reports its input errors with `error_code`.
Json report_invalid_input(ValueType type, ErrorCode error_code, const auto& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    if (!std::ranges::contains(
            std::array{ErrorCode::invalid_text, ErrorCode::invalid_binary, ErrorCode::invalid_parameter},
            error.get_code()))
      throw;
    const bool is_model = type == ValueType::model;
    throw Error(error_code,
                concat("invalid input for type cluster.", is_model ? "model" : "method", ": ", error.what()),
                is_model ? "Create a model with cluster.fit or cluster.fit_from."
                         : "Create a method with a constructor, such as cluster.kmeans(5).");
  }
}

void require_binary_version(std::string_view bytes) {
  if (bytes.starts_with(kBinaryVersion)) return;
  throw Error(ErrorCode::invalid_binary, concat("unsupported binary format version ",
                                                bytes.empty() ? 0 : static_cast<unsigned char>(bytes[0])));
}

}  // namespace

Json parse_text(std::string_view utf8, ValueType type) {
  return report_invalid_input(type, ErrorCode::invalid_text, [&] { return canonicalize_text(utf8, type); });
}

Json parse_binary(std::string_view bytes, ValueType type) {
  const bool is_text = bytes.starts_with(kTextBinaryVersion);
  if (!is_text) require_binary_version(bytes);
  return report_invalid_input(type, ErrorCode::invalid_binary, [&] {
    return is_text ? canonicalize_text(bytes.substr(1), type)
                   : canonicalize(decode_untrusted_binary(bytes), type, [] {});
  });
}

Buffer<char> encode_binary(const Json& saved) {
  const JsonEncoder encoder(saved.get_view());
  Buffer<char> bytes(1 + encoder.size());
  bytes[0] = kBinaryVersion;
  encoder.write(&bytes[1]);
  return bytes;
}

JsonView decode_binary(std::string_view bytes) {
  require_binary_version(bytes);
  return decode_json(bytes.substr(1));
}

JsonView decode_untrusted_binary(std::string_view bytes) {
  const JsonView value = decode_binary(bytes);
  validate_json_encoding(value);
  return value;
}

void require_printable(const Json& saved) { budget::require_available(measure_json_text(saved.get_view())); }

}  // namespace pgc
