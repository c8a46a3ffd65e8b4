#include <cubist/ops/sort.hpp>

#include "ops/sort/task.hpp"
#include "support/fail.hpp"

namespace cubist::ops {
namespace {

using namespace sorting;

AnyTensor bits_of(const AnyTensor& tensor) {
  // A c32 is aligned only for its parts.
  if (is_complex(tensor.type())) return tensor;
  return {{tensor.buffer().bytes(), bits_type(tensor.type())}, tensor.shape(), tensor.strides(), tensor.offset()};
}

struct Request {
  const char* op;
  const AnyTensor& keys;
  SortAxis along;
  const AnyTensor* out_keys = nullptr;
  const AnyTensor* out_values = nullptr;
  const AnyTensor* values = nullptr;
  std::optional<std::int64_t> k;
};

Dims shape_of_first(const char* op, const AnyTensor& keys, std::int64_t k, std::int64_t given_axis) {
  Dims shape = keys.shape();
  const std::size_t axis = checked_axis(op, given_axis, shape);
  if (k < 0 || k > shape[axis]) fail("{}: axis {} of the shape {} has no {} elements", op, axis, shape.text(), k);
  shape[axis] = k;
  return shape;
}

void check_and_run(const Queue& queue, const Request& request) {
  const auto& [op, keys, along, out_keys, out_values, values, k] = request;
  const KeyOrder order{keys.type(), along.direction};
  order.check(op);
  const std::size_t axis = checked_axis(op, along.axis, keys.shape());
  const Dims shape = k ? shape_of_first(op, keys, *k, along.axis) : keys.shape();
  if (out_keys) check_output(op, *out_keys, shape, keys.type());
  if (values) {
    check_output(op, *out_values, shape, values->type());
  } else if (out_values) {
    check_output(op, *out_values, shape);
    check_holds(op, out_values->type(), keys.shape()[axis] - 1);
  }
  if (out_keys && out_values && overlaps(*out_keys, *out_values)) fail("{}: the two outputs overlap", op);
  const std::optional<AnyTensor> spread = values ? std::optional(values->broadcast(keys.shape())) : std::nullopt;
  if (element_count(shape) == 0) return;

  const auto input = [&](const AnyTensor& tensor) {
    const bool is_written = (out_keys && overlaps(tensor, *out_keys)) || (out_values && overlaps(tensor, *out_values));
    return is_written ? evaluate(queue, bits_of(tensor)) : bits_of(tensor);
  };
  const auto output = [](const AnyTensor* tensor) { return tensor ? std::optional(bits_of(*tensor)) : std::nullopt; };
  run({queue, order, axis, input(keys), spread.transform(input), output(out_keys), output(out_values)});
}

Indexed<any_t> first_k(const char* op, const Queue& queue, const AnyTensor& input, std::int64_t k, SortAxis along) {
  const Dims shape = shape_of_first(op, input, k, along.axis);
  const AnyTensor values = empty(queue, input.type(), shape);
  const AnyTensor indices = empty(queue, DType::I64, shape);
  check_and_run(queue, {op, input, along, &values, &indices, nullptr, k});
  return {values, indices.as<std::int64_t>()};
}

}  // namespace

void sort(const Queue& queue, const AnyTensor& keys, SortAxis along, const AnyTensor& out) {
  check_and_run(queue, {"sort", keys, along, &out});
}

void argsort(const Queue& queue, const AnyTensor& keys, SortAxis along, const AnyTensor& out) {
  check_and_run(queue, {"argsort", keys, along, nullptr, &out});
}

Tensor<std::int64_t> argsort(const Queue& queue, const AnyTensor& keys, SortAxis along) {
  Tensor<std::int64_t> out = empty<std::int64_t>(queue, keys.shape());
  argsort(queue, keys, along, out);
  return out;
}

void sort_indexed(const Queue& queue, const AnyTensor& keys, SortAxis along, const AnyTensor& out,
                  const AnyTensor& out_indices) {
  check_and_run(queue, {"sort_indexed", keys, along, &out, &out_indices});
}

void sort_pairs(const Queue& queue, const AnyTensor& keys, const AnyTensor& values, SortAxis along,
                const AnyTensor& out_keys, const AnyTensor& out_values) {
  check_and_run(queue, {"sort_pairs", keys, along, &out_keys, &out_values, &values});
}

void top_k(const Queue& queue, const AnyTensor& input, std::int64_t k, std::int64_t axis, const AnyTensor& out,
           const AnyTensor& out_indices) {
  check_and_run(queue, {"top_k", input, descending(axis), &out, &out_indices, nullptr, k});
}

void bottom_k(const Queue& queue, const AnyTensor& input, std::int64_t k, std::int64_t axis, const AnyTensor& out,
              const AnyTensor& out_indices) {
  check_and_run(queue, {"bottom_k", input, axis, &out, &out_indices, nullptr, k});
}

Indexed<any_t> top_k(const Queue& queue, const AnyTensor& input, std::int64_t k, std::int64_t axis) {
  return first_k("top_k", queue, input, k, descending(axis));
}

Indexed<any_t> bottom_k(const Queue& queue, const AnyTensor& input, std::int64_t k, std::int64_t axis) {
  return first_k("bottom_k", queue, input, k, axis);
}

}  // namespace cubist::ops
