#include "runtime/lazy.h"

#include <thread>

#include "runtime/interrupt.h"

namespace pgc {

void wait_for_construction() {
  check_for_interrupts();
  std::this_thread::sleep_for(std::chrono::microseconds(200));
}

}  // namespace pgc
