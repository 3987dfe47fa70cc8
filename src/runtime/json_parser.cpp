// Parses JSON text with nlohmann-json's SAX parser.
#include <nlohmann/json.hpp>

#include "runtime/error.h"
#include "runtime/json_encoding.h"
#include "runtime/json_events.h"
#include "runtime/limits.h"

namespace pgc {
namespace {

using Value = nlohmann::json;

[[noreturn]] void throw_syntax_error(size_t position) {
  throw Error(ErrorCode::invalid_text, concat("invalid JSON syntax at byte ", position));
}

void reject_zero_byte(std::string_view text) {
  if (text.contains('\0')) throw Error(ErrorCode::invalid_text, "JSON text contains a zero byte");
}

class EventAdapter : public Value::json_sax_t {
 public:
  explicit EventAdapter(JsonHandler& handler) : handler_(handler) {}

  bool null() override { return emit_event(JsonEvent::null, "null"); }
  bool boolean(bool value) override { return emit_event(JsonEvent::boolean, value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override {
    return emit_event(JsonEvent::number, concat(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return emit_event(JsonEvent::number, concat(value));
  }
  bool number_float(number_float_t /*value*/, const string_t& literal) override {
    return emit_event(JsonEvent::number, literal);
  }
  bool string(string_t& text) override { return emit_event(JsonEvent::string, text); }
  bool key(string_t& name) override { return emit_event(JsonEvent::key, name); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return emit_event(JsonEvent::begin_object); }
  bool start_array(size_t /*size*/) override { return emit_event(JsonEvent::begin_array); }
  bool end_object() override { return emit_event(JsonEvent::end_container); }
  bool end_array() override { return emit_event(JsonEvent::end_container); }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const Value::exception& /*error*/) override {
    throw_syntax_error(position);
  }

 private:
  bool emit_event(JsonEvent event, std::string_view text = {}) {
    handler_.handle_event(event, text);
    poller_.add_cost(1024 + 16 * text.size());
    return true;
  }

  JsonHandler& handler_;
  InterruptPoller poller_;
};

class DocumentBuilder : public Value::json_sax_t {
 public:
  Json release_document() { return std::move(document_); }

  bool null() override { return insert_value(Json()); }
  bool boolean(bool value) override { return insert_value(value); }
  bool number_integer(number_integer_t value) override { return insert_value(value); }
  bool number_unsigned(number_unsigned_t value) override {
    return insert_value(std::in_range<int64_t>(value) ? Json(value) : Json(static_cast<double>(value)));
  }
  bool number_float(number_float_t value, const string_t& /*literal*/) override {
    return insert_value(value);
  }
  bool string(string_t& text) override { return insert_value(validate_string(text)); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open_container(Json::make_object()); }
  bool start_array(size_t /*size*/) override { return open_container(Json::make_array()); }
  bool end_object() override { return close_container(); }
  bool end_array() override { return close_container(); }
  bool key(string_t& name) override {
    open_containers_.back().key = validate_string(name);
    return true;
  }
  bool parse_error(size_t position, const std::string& /*token*/,
                   const Value::exception& /*error*/) override {
    throw_syntax_error(position);
  }

 private:
  struct OpenContainer {
    Json value;
    // Of the member that is being parsed, if `value` is an object.
    Json key;
  };

  std::string_view validate_string(std::string_view text) {
    reject_zero_byte(text);
    poller_.add_cost(4 * text.size());
    return text;
  }

  bool insert_value(Json value) {
    poller_.add_cost(256);
    if (open_containers_.empty()) {
      document_ = std::move(value);
    } else if (auto& [container, key] = open_containers_.back(); container.get_view().is_object()) {
      container.set(key.get_view().get_string_view(), std::move(value));
    } else {
      container.push_back(std::move(value));
    }
    return true;
  }

  bool open_container(Json container) {
    if (open_containers_.size() == kMaxJsonDepth)
      throw Error(ErrorCode::invalid_text, "JSON text is nested too deeply");
    open_containers_.push_back({std::move(container), {}});
    return true;
  }

  bool close_container() {
    Json container = std::move(open_containers_.back().value);
    open_containers_.pop_back();
    return insert_value(std::move(container));
  }

  Json document_;
  std::vector<OpenContainer> open_containers_;
  InterruptPoller poller_;
};

}  // namespace

void scan_json(std::string_view text, JsonHandler& handler) {
  EventAdapter adapter(handler);
  Value::sax_parse(text, &adapter);
}

Json Json::parse(std::string_view text) {
  if (text.size() > limits::kMaxModelBytes) throw_model_size_limit();
  // nlohmann-json would treat a zero byte as the end of the input.
  reject_zero_byte(text);
  DocumentBuilder builder;
  Value::sax_parse(text, &builder);
  return builder.release_document();
}

}  // namespace pgc
