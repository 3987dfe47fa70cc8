// Lets a call site free its caches when the executor returns and the query stays open, as a cursor's does.
#pragma once

#include <functional>
#include <map>

#include "pg/server.h"

namespace pgc::pg {

class IdleCallback {
 public:
  // `is_finished` is true if the query has returned its last row. The function must not throw.
  using Function = std::function<void(bool is_finished)>;

  IdleCallback(FunctionCallInfo fcinfo, Function function);
  IdleCallback(const IdleCallback&) = delete;
  IdleCallback& operator=(const IdleCallback&) = delete;
  ~IdleCallback();

 private:
  std::multimap<MemoryContext, Function>::iterator entry_;
};

// Call once, when the library loads.
void install_idle_hook();

}  // namespace pgc::pg
