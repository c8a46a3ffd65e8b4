// Checks a reduction's arguments, and chooses its types.
#include <cubist/ops/reduce.hpp>

#include <cmath>
#include <limits>

#include "ops/reduce/engine.hpp"
#include "support/fail.hpp"

namespace cubist::ops {
namespace {

using reduction::Kind;
using reduction::Reducer;

static_assert(static_cast<Kind>(Reduction::ArgMax) == Kind::ArgMax, "the two lists have one order");

std::string_view name_of(Kind kind) {
  constexpr std::string_view names[] = {"sum", "product", "mean",   "variance", "min",
                                        "max", "max_abs", "argmin", "argmax",   "reduce"};
  return names[static_cast<std::size_t>(kind)];
}

/// A reduction whose input and axes have been checked.
class Request {
public:
  Request(Kind kind, const Expression& input, const ReducedAxes& axes)
      : kind_(kind),
        op_(name_of(kind)),
        input_(input),
        axes_(axes.list() ? checked_axes(op_, *axes.list(), input.shape()) : all_axes) {
    const bool takes_complex = kind == Kind::Sum || kind == Kind::Product || kind == Kind::Mean || kind == Kind::Custom;
    if (input.type() == DType::E2M1x2 || (is_complex(input.type()) && !takes_complex)) {
      fail("{}: the elements cannot be {}", op_, name(input.type()));
    }
    for (std::size_t axis = 0; axis < input.rank(); ++axis) {
      if (is_reduced(axis)) count_ *= input.shape()[axis];
    }
  }

  Dims shape(bool keep_dims) const {
    Dims result;
    for (std::size_t axis = 0; axis < input_.rank(); ++axis) {
      if (keep_dims || !is_reduced(axis)) result.push_back(is_reduced(axis) ? 1 : input_.shape()[axis]);
    }
    return result;
  }

  /// The reducer of a built-in kind, for results of this type.
  Reducer reducer(DType result, double correction) const {
    if (!(correction >= 0) || std::isinf(correction)) fail("{}: the correction is 0 or more, not {}", op_, correction);
    const DType type = input_.type();
    Reducer made{kind_, type == DType::Bool ? DType::U8 : computed_type(type)};
    if (kind_ == Kind::MaxAbs) made.type = reduced_type(Reduction::MaxAbs, made.type);
    if (kind_ > Kind::Variance) return made;
    const bool is_whole = kind_ <= Kind::Product && type <= DType::U64 && result <= DType::U64;
    const DType wanted = kind_ == Kind::Variance && is_complex(result) ? type : result;
    made.type = is_whole ? accumulator_type(result)
                         : computed_type(common_type(fractional_type(type), fractional_type(wanted)));
    if (kind_ == Kind::Mean) made.constant.emplace(cast(count_, made.type));
    if (kind_ == Kind::Variance) {
      made.constant.emplace(cast(std::max(static_cast<double>(count_) - correction, 0.0), made.type));
    }
    return made;
  }

  void run(const Queue& queue, Reducer reducer, const AnyTensor& given) const {
    if (given.type() == DType::E2M1x2) fail("{}: the output cannot be {}", op_, name(given.type()));
    check_output(op_, given, shape(given.rank() == input_.rank()));
    if (reducer.has_index()) check_holds(op_, given.type(), std::max<std::int64_t>(count_ - 1, 0));
    if (given.size() == 0) return;
    if (count_ == 0) return evaluate(queue, Expression::scalar(of_nothing(reducer)), given);
    const AnyTensor out = with_kept_dims(given);
    if (!reducer.has_index()) return reduction::run(queue, reducer, {&input_, 1}, axes_, {&out, 1});
    const Expression inputs[] = {input_, indices()};
    reducer.index_type = inputs[1].type();
    reduction::run(queue, reducer, inputs, axes_, {&out, 1});
  }

private:
  bool is_reduced(std::size_t axis) const { return (axes_ >> axis & 1) != 0; }

  Any of_nothing(const Reducer& reducer) const {
    switch (kind_) {
    case Kind::Sum:
    case Kind::MaxAbs: return cast(0, reducer.type);
    case Kind::Product: return cast(1, reducer.type);
    case Kind::Mean:
    case Kind::Variance: return cast(std::numeric_limits<float>::quiet_NaN(), reducer.type);
    case Kind::Custom: return *reducer.constant;
    default: fail("{}: a reduced axis of the shape {} has no elements to choose from", op_, input_.shape().text());
    }
  }

  AnyTensor with_kept_dims(const AnyTensor& out) const {
    if (out.rank() == input_.rank()) return out;
    Dims strides;
    const std::int64_t* own = out.strides().begin();
    for (std::size_t axis = 0; axis < input_.rank(); ++axis) strides.push_back(is_reduced(axis) ? 0 : *own++);
    return {out.buffer(), shape(true), strides, out.offset()};
  }

  /// Each element's row-major position among those that it is reduced with.
  Expression indices() const {
    Dims strides = input_.shape();
    std::int64_t stride = 1;
    for (std::size_t axis = strides.size(); axis-- > 0;) {
      strides[axis] = is_reduced(axis) ? std::exchange(stride, stride * strides[axis]) : 0;
    }
    return Expression::position(input_.shape(), strides);
  }

  Kind kind_;
  std::string_view op_;
  const Expression& input_;
  AxisSet axes_;
  std::int64_t count_ = 1;
};

Reducer custom_reducer(const Reducing& reducing, const Expression& input) {
  if (!reducing.combine) fail("reduce: the operator is null");
  const DType type = computed_type(input.type());
  return {.kind = Kind::Custom, .type = type, .custom = reducing.combine, .constant = cast(reducing.identity, type)};
}

}  // namespace

AnyTensor reduce(const Queue& queue, Reduction reduction, const Expression& input, const ReducedAxes& axes,
                 const ReduceOptions& options) {
  const Request request(static_cast<Kind>(reduction), input, axes);
  AnyTensor out = empty(queue, reduced_type(reduction, input.type()), request.shape(options.keep_dims));
  request.run(queue, request.reducer(out.type(), options.correction), out);
  return out;
}

void reduce(const Queue& queue, Reduction reduction, const Expression& input, const ReducedAxes& axes,
            const ReduceOptions& options, const AnyTensor& out) {
  const Request request(static_cast<Kind>(reduction), input, axes);
  request.run(queue, request.reducer(out.type(), options.correction), out);
}

AnyTensor reduce(const Queue& queue, const Reducing& reducing, const Expression& input, const ReducedAxes& axes,
                 const ReduceOptions& options) {
  const Request request(Kind::Custom, input, axes);
  AnyTensor out = empty(queue, input.type(), request.shape(options.keep_dims));
  request.run(queue, custom_reducer(reducing, input), out);
  return out;
}

void reduce(const Queue& queue, const Reducing& reducing, const Expression& input, const ReducedAxes& axes,
            const AnyTensor& out) {
  Request(Kind::Custom, input, axes).run(queue, custom_reducer(reducing, input), out);
}

}  // namespace cubist::ops
