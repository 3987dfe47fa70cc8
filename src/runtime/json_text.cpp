#include "runtime/json_text.h"

#include <charconv>

#include "runtime/base64.h"
#include "runtime/json_encoding.h"
#include "runtime/limits.h"

namespace pgc {
namespace {

// The length of -2.2250738585072014e-308.
constexpr size_t kMaxNumberLength = 24;

// The shortest digits that identify `number`, in a form that is not parsed as an integer.
char* format_float(double number, char* output) {
  if (!std::isfinite(number)) return std::ranges::copy(std::string_view("null"), output).out;
  const bool is_fixed = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e15);
  char* end = std::to_chars(output, output + kMaxNumberLength, number,
                            is_fixed ? std::chars_format::fixed : std::chars_format::scientific)
                  .ptr;
  return is_fixed && number == std::trunc(number) ? std::ranges::copy(std::string_view(".0"), end).out : end;
}

// The length of the multibyte UTF-8 character that starts `text`. See RFC 3629, section 4.
size_t validate_utf8_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  bool is_valid = lead >= 0xC2 && lead <= 0xF4 && length <= text.size();
  uint32_t code_point = lead & (0x7FU >> length);
  for (size_t i = 1; is_valid && i < length; ++i) {
    is_valid = (text[i] & 0xC0) == 0x80;
    code_point = code_point << 6 | (text[i] & 0x3FU);
  }
  const uint32_t min_code_point = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  const bool is_surrogate = code_point >= 0xD800 && code_point <= 0xDFFF;
  if (!is_valid || code_point < min_code_point || code_point > 0x10FFFF || is_surrogate)
    throw_invalid_encoding("a string is not valid UTF-8");
  return length;
}

class JsonPrinter {
 public:
  enum class Mode : uint8_t { estimate, count, write };

  explicit JsonPrinter(Mode mode, char* output = nullptr) : mode_(mode), output_(output) {}

  size_t get_length() const { return length_; }
  // COPY and SQL literals double a quote or a backslash.
  bool exceeds_limit() const { return length_ + quote_count_ > limits::kMaxModelBytes; }

  void print_value(JsonView value, size_t depth = 0) {
    poller_.add_cost(mode_ == Mode::estimate ? 32 : 256);
    const JsonType type = value.get_type();
    if (type == JsonType::null) return append_text("null");
    if (type == JsonType::false_value) return append_text("false");
    if (type == JsonType::true_value) return append_text("true");
    if (is_integer_type(type) || is_float_type(type)) return print_number(value);
    if (value.is_string()) return print_string(value.get_payload());
    if (depth == kMaxJsonDepth) throw_invalid_encoding("containers are nested too deeply");
    if (type == JsonType::bytes) return print_bytes(std::as_bytes(std::span(value.get_payload())));
    if (mode_ == Mode::estimate && is_float_array_type(type)) {
      length_ += 2 + value.get_payload().size() / get_item_bytes(type) * (kMaxNumberLength + 1);
      return;
    }
    print_container(value, depth);
  }

 private:
  void append_text(std::string_view text) {
    if (mode_ == Mode::write) std::ranges::copy(text, output_ + length_);
    length_ += text.size();
  }

  void append_quote() {
    append_text("\"");
    ++quote_count_;
  }

  void print_container(JsonView container, size_t depth) {
    const bool is_object = container.is_object();
    std::string_view separator;
    const auto print_child = [&](JsonView child) {
      append_text(std::exchange(separator, ","));
      if (is_object) {
        print_string(child.get_name());
        append_text(":");
      }
      print_value(child, depth + 1);
    };
    append_text(is_object ? "{" : "[");
    if (container.get_type() == JsonType::unsorted_object) {
      for (const JsonView member : container.get_members()) print_child(member);
    } else {
      for (JsonCursor cursor(container); cursor.has_next();) print_child(cursor.read_next());
    }
    append_text(is_object ? "}" : "]");
  }

  void print_number(JsonView number) {
    std::array<char, kMaxNumberLength> digits{};
    if (is_integer_type(number.get_type())) {
      append_text({digits.data(), std::to_chars(digits.begin(), digits.end(), decode_integer(number)).ptr});
    } else if (mode_ == Mode::estimate) {
      length_ += kMaxNumberLength;
    } else {
      append_text({digits.data(), format_float(*decode_number(number), digits.data())});
    }
  }

  void print_string(std::string_view text) {
    append_quote();
    while (!text.empty()) {
      const auto character = static_cast<uint8_t>(text[0]);
      const size_t length = character < 0x80 ? 1 : validate_utf8_character(text);
      const bool is_escaped = character < ' ' || character == '"' || character == '\\';
      is_escaped ? print_escape(text[0]) : append_text(text.substr(0, length));
      quote_count_ += character == '\'' ? 1 : 0;
      text.remove_prefix(length);
      poller_.add_cost(16);
    }
    append_quote();
  }

  void print_escape(char character) {
    constexpr std::string_view kCharacters = "\"\\\b\f\n\r\t";
    constexpr std::string_view kLetters = "\"\\bfnrt";
    constexpr std::string_view kHexDigits = "0123456789abcdef";
    if (character == '\0') throw_invalid_encoding("a string contains a zero byte");
    quote_count_ += character < ' ' ? 1 : 2;
    append_text("\\");
    if (const size_t index = kCharacters.find(character); index != std::string_view::npos)
      return append_text(kLetters.substr(index, 1));
    append_text("u00");
    append_text(kHexDigits.substr(character / 16, 1));
    append_text(kHexDigits.substr(character % 16, 1));
  }

  void print_bytes(std::span<const std::byte> bytes) {
    append_text("[");
    for (size_t offset = 0; offset < bytes.size(); offset += kBase64ChunkBytes) {
      const auto chunk = bytes.subspan(offset, std::min(kBase64ChunkBytes, bytes.size() - offset));
      if (offset > 0) append_text(",");
      append_quote();
      if (mode_ == Mode::write) write_base64(chunk, output_ + length_);
      length_ += get_base64_length(chunk.size());
      append_quote();
      poller_.add_cost(2 * chunk.size());
    }
    append_text("]");
  }

  Mode mode_;
  char* output_;
  size_t length_ = 0;
  size_t quote_count_ = 0;
  InterruptPoller poller_;
};

}  // namespace

size_t measure_json_text(JsonView value) {
  JsonPrinter estimate(JsonPrinter::Mode::estimate);
  estimate.print_value(value);
  if (!estimate.exceeds_limit() && budget::can_reserve(estimate.get_length())) return estimate.get_length();
  JsonPrinter counter(JsonPrinter::Mode::count);
  counter.print_value(value);
  if (counter.exceeds_limit()) throw_model_size_limit();
  return counter.get_length();
}

size_t print_json_text(JsonView value, char* output) {
  JsonPrinter printer(JsonPrinter::Mode::write, output);
  printer.print_value(value);
  return printer.get_length();
}

}  // namespace pgc
