#include "support/stack.hpp"

#include <pthread.h>

#include <csignal>
#include <cstring>
#include <future>

#include "support/fail.hpp"

namespace cubist {

void with_stack(std::size_t bytes, FunctionRef<void()> work) {
  std::packaged_task<void()> task(work);
  const auto start = [](void* given) -> void* {
    // LLVM installs a signal stack of its own, and AddressSanitizer unmaps whichever one a thread ends with.
    stack_t signal_stack{};
    sigaltstack(nullptr, &signal_stack);
    (*static_cast<decltype(task)*>(given))();
    sigaltstack(&signal_stack, nullptr);
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, start, &task);
  pthread_attr_destroy(&attributes);
  if (error != 0) fail("cannot start a thread with a stack of {} bytes: {}", bytes, std::strerror(error));
  pthread_join(thread, nullptr);
  task.get_future().get();
}

}  // namespace cubist
