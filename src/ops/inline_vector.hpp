#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "support/fail.hpp"

namespace cubist::ops {

/// Up to `Capacity` elements with no heap, like C++26's std::inplace_vector. A kernel may take one as an argument.
template <class T, std::size_t Capacity>
class InlineVector {
public:
  using value_type = T;

  InlineVector() {}  // NOLINT(modernize-use-equals-default): the elements are not yet made
  InlineVector(const InlineVector& other) {
    for (const T& element : other) push_back(element);
  }
  InlineVector& operator=(const InlineVector&) = delete;
  ~InlineVector() { std::destroy(begin(), end()); }

  /// Makes an element with braces.
  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if (is_full()) fail<InternalError>("an InlineVector of {} is full", Capacity);
    T* element = new (static_cast<void*>(end())) T{std::forward<Arguments>(arguments)...};
    ++size_;
    return *element;
  }
  void push_back(const T& element) { emplace_back(element); }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool is_full() const { return size_ == Capacity; }
  T* begin() { return elements_; }
  T* end() { return elements_ + size_; }
  const T* begin() const { return elements_; }
  const T* end() const { return elements_ + size_; }
  T& operator[](std::size_t index) { return elements_[index]; }
  const T& operator[](std::size_t index) const { return elements_[index]; }

  template <class Visit>
  void for_each_field(Visit visit) const {
    visit(size_);
    for (const T& element : *this) visit(element);
  }

private:
  std::uint16_t size_ = 0;
  union {
    T elements_[Capacity];
  };
};

}  // namespace cubist::ops
