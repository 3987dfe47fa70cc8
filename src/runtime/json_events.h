// Reads JSON text as a stream of events, without building a document. Defined in json_parser.cpp.
#pragma once

#include <string_view>

namespace pgc {

enum class JsonEvent { null, boolean, number, string, key, begin_object, begin_array, end_container };

class JsonHandler {
 public:
  virtual ~JsonHandler() = default;
  // `text` is the unescaped string or key, or the literal of any other scalar.
  virtual void handle_event(JsonEvent event, std::string_view text) = 0;
};

// Calls `handler` for each event in `text`, with interrupt checks.
void scan_json(std::string_view text, JsonHandler& handler);

}  // namespace pgc
