// Choosing the fastest of several ways to do one job. docs/tuning.md is the guide.
#pragma once

#include <functional>
#include <string>
#include <tuple>
#include <vector>

#include <cubist/detail/tuner.hpp>

namespace cubist {

/// The next power of two, so that similar sizes share a key. 0 stays 0.
constexpr std::uint64_t bucket(std::uint64_t size) {
  return size <= 1 ? size : std::uint64_t{2} << (63 - __builtin_clzll(size - 1));
}

template <class T>
class Tensor;

/// A tuner's argument that candidates write and never read, such as `Output<Buffer<float>>`. Trials start it as
/// garbage, so that a candidate that skips part of it is caught even when the caller's buffer already holds the answer.
template <class T>
class Output : public T {
public:
  Output() = default;
  Output(T value) : T(std::move(value)) {}
};

namespace detail {

/// Lists the buffers in an argument, and if it has copies, puts one in the place of each.
struct BufferVisitor {
  template <class T>
  void operator()(Buffer<T>& buffer) const {
    DType type = DType::U8;
    if constexpr (ElementType<T>) type = dtype_of<T>;
    found->push_back({buffer.memory(), type, is_output});
    if (copies) buffer = Buffer<T>((*copies)[found->size() - 1].memory);
  }

  template <class T>
  void operator()(Tensor<T>& tensor) const {
    Buffer<T> buffer = tensor.buffer();
    (*this)(buffer);
    tensor = Tensor<T>(std::move(buffer), tensor.shape(), tensor.strides(), tensor.offset());
  }

  template <class T>
  void operator()(Output<T>& output) const {
    BufferVisitor{found, copies, true}(static_cast<T&>(output));
  }

  template <class T>
  void operator()(T& other) const {
    if constexpr (requires { other.visit_buffers(*this); }) {
      other.visit_buffers(*this);
    } else if constexpr (requires { typename T::allocator_type; }) {
      for (auto& element : other) (*this)(element);
    } else {
      static_assert(
          std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
          "a tuner must find each buffer, to copy it for trials: pass buffers, tensors, plain values, vectors "
          "of them, or a struct with `void visit_buffers(auto visit) { visit(a); visit(b); }`");
    }
  }

  std::vector<TunedBuffer>* found;
  const std::vector<TunedBuffer>* copies;
  bool is_output = false;
};

}  // namespace detail

/// Runs the fastest of its candidates for each key and device. The first call with a new key tries them on copies of
/// the buffers, and the disk cache keeps the result. Keep the tuner between calls; any thread may use it.
template <class... Args>
class Tuner {
public:
  using Run = std::function<void(const Queue&, const Args&...)>;
  using Accepts = std::function<bool(const Args&...)>;

  struct Candidate {
    // As an aggregate with a default for `accepts`, it crashes GCC 12.
    Candidate(std::string called, Run job, Accepts test = nullptr)
        : name(std::move(called)), run(std::move(job)), accepts(std::move(test)) {}

    std::string name;
    /// Does the job on the given queue, and reaches buffers only through its arguments.
    Run run;
    /// Whether it can do this problem; if empty, it can do any. Asked at each call.
    Accepts accepts;
  };

  /// The first candidate that runs is the reference, whose results the others must match: put the plainest first.
  Tuner(std::string name, std::vector<Candidate> candidates, TuningOptions options = {})
      : candidates_(std::move(candidates)), core_(std::move(name), names(), std::move(options)) {}

  /// Enqueues the job, and returns the name of the candidate that does it. Throws an Error if none can.
  const std::string& run(const Queue& queue, const TuningKey& key, const Args&... arguments) const {
    detail::CandidateSet willing;
    for (std::size_t i = 0; i < candidates_.size(); ++i) {
      willing[i] = !candidates_[i].accepts || candidates_[i].accepts(arguments...);
    }
    return candidates_[core_.run(queue, key, willing, Problem(*this, arguments...))].name;
  }

  /// Those that this tuner has found or loaded so far, oldest first.
  std::vector<TuningResult> results() const { return core_.results(); }

private:
  class Problem final : public detail::TuningProblem {
  public:
    explicit Problem(const Tuner& tuner, const Args&... arguments) : tuner_(tuner), arguments_(arguments...) {}

    void run(std::size_t candidate, const Queue& queue) const override { tuner_.call(candidate, queue, arguments_); }

    std::vector<detail::TunedBuffer> buffers() const override {
      std::vector<detail::TunedBuffer> found;
      visit({&found, nullptr});
      return found;
    }

    Runner with_buffers(const std::vector<detail::TunedBuffer>& copies) const override {
      std::vector<detail::TunedBuffer> found;
      return [&tuner = tuner_, arguments = visit({&found, &copies})](std::size_t candidate, const Queue& queue) {
        tuner.call(candidate, queue, arguments);
      };
    }

  private:
    std::tuple<Args...> visit(const detail::BufferVisitor& visitor) const {
      std::tuple<Args...> copy = arguments_;
      std::apply([&](Args&... each) { (visitor(each), ...); }, copy);
      return copy;
    }

    const Tuner& tuner_;
    std::tuple<const Args&...> arguments_;
  };

  template <class Tuple>
  void call(std::size_t candidate, const Queue& queue, const Tuple& arguments) const {
    std::apply([&](const Args&... each) { candidates_[candidate].run(queue, each...); }, arguments);
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const Candidate& candidate : candidates_) {
      if (!candidate.run) throw Error("the candidate \"" + candidate.name + "\" has nothing to run");
      all.push_back(candidate.name);
    }
    return all;
  }

  std::vector<Candidate> candidates_;
  detail::TunerCore core_;
};

}  // namespace cubist
