// Short ways to run a lambda as a kernel.
#pragma once

#include <cubist/cubist.hpp>

#include "support/devices.hpp"
#include "support/function_ref.hpp"

namespace cubist::test {

template <class T>
using Values = std::vector<T>;

/// Runs `body` on a buffer that starts as `values`, and returns what it then holds.
template <class T>
Values<T> run_on(const Queue& queue, const Values<T>& values, const Grid& grid,
                 std::type_identity_t<FunctionRef<void(const Slice<T>&)>> body) {
  const Buffer<T> buffer = queue.upload(values);
  kernel("test", [&](const Slice<T>& slice) { body(slice); })(queue, grid, buffer);
  return queue.read(buffer);
}

/// The same on `count` zeros.
template <class T>
Values<T> results(const Queue& queue, std::size_t count, const Grid& grid,
                  std::type_identity_t<FunctionRef<void(const Slice<T>&)>> body) {
  return run_on<T>(queue, Values<T>(count), grid, body);
}

template <class T>
Values<T> counting(std::size_t count, int first = 0) {
  Values<T> values(count);
  for (T& value : values) value = static_cast<T>(first++);
  return values;
}

/// Appends each value or component that it is given to a slice.
template <class T>
class Output {
public:
  explicit Output(const Slice<T>& slice) : slice_(slice) {}

  template <class... Vs>
  void operator()(const Vs&... values) {
    (put(values), ...);
  }

private:
  template <class U>
  void put(const Vec<U>& vector) {
    for (unsigned i = 0; i < vector.width(); ++i) put(vector[i]);
  }
  template <class V>
  void put(const V& value) {
    slice_[count_++] = cast<T>(value);
  }

  Slice<T> slice_;
  unsigned count_ = 0;
};

/// Expects one unit that runs `body` to output these values.
template <class T>
void expect_output(const Queue& queue, const Values<T>& expected,
                   std::type_identity_t<FunctionRef<void(Output<T>&)>> body) {
  const auto run = [&](const Slice<T>& slice) {
    Output<T> output(slice);
    body(output);
  };
  EXPECT_EQ(run_on<T>(queue, Values<T>(expected.size(), T{99}), {1, 1}, run), expected);
}

/// The message with which a kernel is refused.
inline std::string refusal(FunctionRef<void(const Slice<int>&)> body) {
  return error_of([&] { results<int>(Queue(Device::open("check")), 8, {1, 1}, body); });
}

}  // namespace cubist::test

/// Expects a kernel with these statements, and a `Slice<int> a`, to be refused at this line.
#define EXPECT_REFUSED(part, ...)                                                                                    \
  do {                                                                                                               \
    const std::string message = ::cubist::test::refusal([&]([[maybe_unused]] const Slice<int>& a) { __VA_ARGS__; }); \
    EXPECT_TRUE(::cubist::test::contains(message, part));                                                            \
    EXPECT_TRUE(::cubist::test::contains(message, __FILE__ ":" + std::to_string(__LINE__) + ": "));                  \
  } while (false)
