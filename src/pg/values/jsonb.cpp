#include "pg/values/jsonb.h"

#include <cstring>
#include <vector>

#include "pg/bridge/memory_context.h"
#include "pg/bridge/text.h"
#include "pg/types/stored_value.h"
#include "runtime/error.h"
#include "runtime/json_events.h"

extern "C" {
#include <utils/json.h>
#include <utils/jsonb.h>
}

namespace pgc::pg {
namespace {

// Writes the on-disk format that utils/jsonb.h describes. PostgreSQL's builder allocates about 100 bytes for
// each number, and serializes them without checking for interrupts.
class JsonbEncoder final : public JsonHandler {
 public:
  void handle_event(JsonEvent event, std::string_view text) override {
    switch (event) {
      case JsonEvent::null:
        return add_child(JENTRY_ISNULL, {});
      case JsonEvent::boolean:
        return add_child(text == "true" ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE, {});
      case JsonEvent::number:
      case JsonEvent::string:
      case JsonEvent::key:
        return call_postgres([&] {
          with_temporary_context(temporary_context_, [&] { add_scalar(event, convert_from_utf8(text)); });
        });
      case JsonEvent::begin_object:
      case JsonEvent::begin_array:
        open_containers_.push_back({.is_object = event == JsonEvent::begin_object,
                                    .first_child_index = children_.size(),
                                    .offset = data_.size()});
        return;
      case JsonEvent::end_container:
        return close_container();
    }
  }

  Buffer<char> release_result() {
    call_postgres([&] { MemoryContextDelete(temporary_context_); });
    return std::move(data_);
  }

 private:
  // A key or value whose container is still open. `offset` is in data_.
  struct Child {
    JEntry type;
    uint32_t offset;
    uint32_t size;
  };
  struct Container {
    bool is_object;
    size_t first_child_index;
    size_t offset;
  };

  void add_scalar(JsonEvent event, const char* text) {
    if (event != JsonEvent::number) return add_child(JENTRY_ISSTRING, std::string_view(text));
    const auto* number = static_cast<const char*>(DatumGetPointer(DirectFunctionCall3(
        numeric_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))));
    add_child(JENTRY_ISNUMERIC, {number, VARSIZE_ANY(number)});
  }

  void add_child(JEntry type, std::span<const char> bytes) {
    if (data_.size() + bytes.size() > JENTRY_OFFLENMASK) {
      throw Error(ErrorCode::limit_exceeded,
                  concat("size of jsonb value exceeds the maximum of ", JENTRY_OFFLENMASK, " bytes"),
                  "Cast it to json or text.");
    }
    children_.push_back({type, static_cast<uint32_t>(data_.size()), static_cast<uint32_t>(bytes.size())});
    data_.append(bytes);
  }

  // An object has all its keys, ordered by length and then by bytes, before its values.
  Buffer<Child> order_members(std::span<const Child> children) const {
    Buffer<uint32_t> keys;
    for (uint32_t index = 0; index < children.size(); index += 2) keys.push_back(index);
    std::ranges::sort(keys, {}, [&](uint32_t index) {
      return std::pair(children[index].size,
                       std::string_view(data_.data() + children[index].offset, children[index].size));
    });
    Buffer<Child> ordered;
    for (const uint32_t shift : {0, 1}) {
      for (const uint32_t index : keys) ordered.push_back(children[index + shift]);
    }
    return ordered;
  }

  // Replaces the children of the innermost container with the container.
  void close_container() {
    const Container container = open_containers_.back();
    open_containers_.pop_back();
    std::span<const Child> children = std::span(children_).subspan(container.first_child_index);
    const Buffer<Child> members = container.is_object ? order_members(children) : Buffer<Child>();
    if (container.is_object) children = members;

    const size_t header_bytes = sizeof(uint32) + children.size() * sizeof(JEntry);
    Buffer<char> encoded;
    encoded.reserve(header_bytes + (data_.size() - container.offset) + children.size() * (sizeof(int32) - 1));
    const uint32 header =
        container.is_object ? children.size() / 2 | JB_FOBJECT : children.size() | JB_FARRAY;
    std::memcpy(encoded.append_uninitialized(header_bytes), &header, sizeof header);
    InterruptPoller poller;
    for (size_t index = 0; index < children.size(); ++index) {
      const Child& child = children[index];
      const size_t start = encoded.size();
      if (child.type == JENTRY_ISNUMERIC || child.type == JENTRY_ISCONTAINER) {
        while (encoded.size() % sizeof(int32) != 0) encoded.push_back('\0');
      }
      encoded.append({data_.data() + child.offset, child.size});
      const JEntry entry =
          child.type | (index % JB_OFFSET_STRIDE == 0 ? (encoded.size() - header_bytes) | JENTRY_HAS_OFF
                                                      : encoded.size() - start);
      std::memcpy(&encoded[sizeof header + index * sizeof entry], &entry, sizeof entry);
      poller.add_cost(64 + child.size);
    }
    children_.resize(container.first_child_index);
    data_.resize(container.offset);
    add_child(JENTRY_ISCONTAINER, encoded);
  }

  MemoryContext temporary_context_ = create_temporary_context(CurrentMemoryContext);
  std::vector<Container> open_containers_;
  Buffer<Child> children_;
  Buffer<char> data_;
};

void append_json_text(Buffer<char>& text, std::string_view part) { text.append(part); }

// May raise a PostgreSQL error, and allocate in the current context.
void append_jsonb_scalar(Buffer<char>& text, const JsonbValue& value) {
  if (value.type == jbvString) {
    StringInfoData escaped;
    initStringInfo(&escaped);
    escape_json(&escaped, pnstrdup(value.val.string.val, value.val.string.len));
    append_json_text(text, get_utf8_view(std::string_view(escaped.data, escaped.len)));
  } else if (value.type == jbvNumeric) {
    append_json_text(text,
                     DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value.val.numeric))));
  } else {
    append_json_text(text, value.type == jbvNull ? "null" : value.val.boolean ? "true" : "false");
  }
}

}  // namespace

Buffer<char> encode_jsonb(std::string_view utf8) {
  JsonbEncoder encoder;
  scan_json(utf8, encoder);
  return encoder.release_result();
}

Buffer<char> serialize_jsonb(Datum value) {
  const DetoastedValue detoasted(value);
  JsonbContainer* root = &reinterpret_cast<Jsonb*>(detoasted.get())->root;
  Buffer<char> text;
  MemoryContext temporary_context = create_temporary_context(CurrentMemoryContext);
  call_postgres([&] {
    JsonbIterator* iterator = JsonbIteratorInit(root);
    JsonbValue item;
    InterruptPoller poller;
    while (const JsonbIteratorToken token = JsonbIteratorNext(&iterator, &item, false)) {
      // A scalar at the top level is stored as an array of one.
      if (JsonContainerIsScalar(root) && token != WJB_ELEM) continue;
      const size_t start = text.size();
      if (token == WJB_END_ARRAY || token == WJB_END_OBJECT) {
        text.push_back(token == WJB_END_ARRAY ? ']' : '}');
        continue;
      }
      if (!text.empty() && !std::string_view("[{:").contains(text.back())) text.push_back(',');
      if (token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT) {
        text.push_back(token == WJB_BEGIN_ARRAY ? '[' : '{');
      } else {
        with_temporary_context(temporary_context, [&] { append_jsonb_scalar(text, item); });
      }
      if (token == WJB_KEY) text.push_back(':');
      poller.add_cost(512 + 16 * (text.size() - start));
    }
    MemoryContextDelete(temporary_context);
  });
  text.shrink_to_fit();
  return text;
}

}  // namespace pgc::pg
