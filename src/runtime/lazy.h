// A value that is constructed on first use, by whichever thread needs it first.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace pgc {

// Checks for interrupts, and sleeps briefly.
void wait_for_construction();

template <class T>
class Lazy {
 public:
  // Constructs the value from `arguments` unless it exists. If that throws, the next call tries again.
  template <class... Arguments>
  const T& get(const Arguments&... arguments) const {
    while (!is_constructed_.load(std::memory_order_acquire)) {
      // A thread that blocked on the mutex could be neither canceled nor paused.
      const std::unique_lock lock(mutex_, std::try_to_lock);
      if (!lock.owns_lock()) {
        wait_for_construction();
      } else if (!is_constructed_) {
        value_ = std::make_unique<const T>(arguments...);
        is_constructed_.store(true, std::memory_order_release);
      }
    }
    return *value_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::atomic<bool> is_constructed_{false};
  mutable std::unique_ptr<const T> value_;
};

}  // namespace pgc
