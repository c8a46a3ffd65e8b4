// Running kernels on Python's arrays, with no copy, from a nanobind module. docs/python.md is the guide. This header
// alone needs nanobind.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <forward_list>
#include <optional>

#include <cubist/detail/dlpack_exchange.hpp>

namespace cubist::python {

namespace nb = nanobind;

/// Where an array is, and whose it is.
struct Place {
  Device device;
  /// Of type `kDLExtDev` for memory that is cubist's own.
  DLDevice dlpack{kDLExtDev, 0};
  /// Null for a library that has only `__dlpack__` or the buffer protocol, as NumPy has.
  const detail::ExchangeApi* library = nullptr;

  bool has_stream() const { return dlpack.device_type == kDLCUDA || dlpack.device_type == kDLROCM; }
  /// An argument's memory may be pinned, but a result's is not.
  DLDevice of_results() const { return has_stream() ? dlpack : DLDevice{kDLCPU, 0}; }
};

/// One call from Python: takes its arrays, finds the queue that they belong on, and gives results back. `name` is the
/// argument's, for errors. A wrong type raises a TypeError; a wrong device or a read-only output, a ValueError.
class Call {
public:
  /// The array's own elements. The tensor keeps the array alive.
  template <class T = any_t>
  Tensor<T> input(nb::handle array, const char* name) {
    return typed<T>(view<nb::ro>(array, name), name);
  }
  template <class T = any_t>
  Tensor<T> output(nb::handle array, const char* name) {
    return typed<T>(view<>(array, name), name);
  }

  /// Returns `work(queue)`, run without the GIL. On a GPU, the queue is the library's current stream, and takes new
  /// buffers from the library's allocator.
  template <class Work>
  auto run(Work&& work) const {
    const Queue& on = queue();
    const nb::gil_scoped_release others_may_run;
    // With no way to learn a library's stream, only a wait keeps it from reusing the arrays too soon.
    const bool waits = place().has_stream() && !place().library;
    if constexpr (std::is_void_v<decltype(work(on))>) {
      work(on);
      if (waits) on.wait();
    } else {
      auto made = work(on);
      if (waits) on.wait();
      return made;
    }
  }

  /// A tensor that `run` made, as an array of the first argument's library. For a library with no exchange API, that is
  /// a NumPy array, or on a GPU an object for its `from_dlpack`.
  nb::object result(const AnyTensor& tensor) const {
    if (place().library) return detail::wrap_tensor(*place().library, place().of_results(), tensor);
    if (place().has_stream()) return to_ndarray<nb::array_api>(tensor);
    const DLDataType type = dlpack_type(tensor.type());
    if (type.code == kDLBfloat || type.code > static_cast<int>(nb::dlpack::dtype_code::Bool)) {
      throw nb::type_error((std::string("NumPy has no type for a result of ") + name(tensor.type())).c_str());
    }
    return to_ndarray<nb::numpy>(tensor);
  }

  /// Where the arguments so far are.
  const std::optional<Place>& known_place() const { return place_; }
  const Place& place() const {
    if (!place_) throw nb::type_error("no argument is an array, so there is no device to run on");
    return *place_;
  }

  /// Notes an argument that is a tensor already.
  void join(const Place& place, const char* name) {
    if (!place_) {
      place_ = place;
      first_ = name;
    } else if (place.device != place_->device) {
      refuse(nb::value_error, name,
             "is on " + place.device.name() + ", but `" + first_ + "` is on " + place_->device.name());
    } else if (place.has_stream() != place_->has_stream() || (place.has_stream() && place.library != place_->library)) {
      refuse(nb::value_error, name, std::string("and `") + first_ + "` are from libraries that do not share a stream");
    }
  }

private:
  [[noreturn]] static void refuse(nb::builtin_exception (*raised)(const char*), const char* name,
                                  const std::string& why) {
    throw raised(("`" + std::string(name) + "` " + why).c_str());
  }

  template <class T>
  static Tensor<T> typed(AnyTensor&& tensor, const char* argument) {
    if constexpr (std::is_same_v<T, any_t>) {
      return std::move(tensor);
    } else {
      if (tensor.type() == dtype_of<T>) return tensor.as<T>();
      refuse(nb::type_error, argument, std::string("holds ") + name(tensor.type()) + ", not " + name(dtype_of<T>));
    }
  }

  template <class... Access>
  AnyTensor view(nb::handle array, const char* name) {
    if (const detail::ExchangeApi* library = detail::exchange_api(array)) return view_through(*library, array, name);
    const auto held = std::make_shared<nb::ndarray<Access...>>();
    if (!nb::try_cast(array, *held, /*convert=*/false)) refuse_array(array, name);
    const nb::dlpack::dtype type = held->dtype();
    const DLTensor described{.data = const_cast<void*>(held->data()),
                             .device = {static_cast<DLDeviceType>(held->device_type()), held->device_id()},
                             .ndim = static_cast<int>(held->ndim()),
                             .dtype = {type.code, type.bits, type.lanes},
                             .shape = const_cast<std::int64_t*>(held->shape_ptr()),
                             .strides = const_cast<std::int64_t*>(held->stride_ptr())};
    return borrow(described, nullptr, held, name);
  }

  AnyTensor view_through(const detail::ExchangeApi& library, nb::handle array, const char* name) {
    DLTensor described{.device = {kDLCPU, 0}};
    if (library.describe(array.ptr(), &described) != 0) {
      nb::python_error cause;
      nb::raise_from(cause, PyExc_TypeError, "`%s` cannot be shared through DLPack", name);
    }
    const auto drop = [](PyObject* object) {
      if (!nb::is_alive()) return;
      const nb::gil_scoped_acquire gil;
      Py_DECREF(object);
    };
    AnyTensor tensor = borrow(described, &library, std::shared_ptr<PyObject>(array.inc_ref().ptr(), drop), name);
    // PyTorch's `z.conj()` and `z.conj().imag` only set a flag, of which DLPack says nothing.
    const bool is_complex = described.dtype.code == kDLComplex;
    const bool may_be_part = described.dtype.code == kDLFloat && std::ranges::count(tensor.strides(), 1) == 0;
    if (is_complex || may_be_part) {
      const nb::object is_pending = nb::getattr(array, is_complex ? "is_conj" : "is_neg", nb::none());
      if (!is_pending.is_none() && nb::cast<bool>(is_pending())) {
        refuse(nb::value_error, name, "has a change of sign pending: call resolve_conj() or resolve_neg() first");
      }
    }
    return tensor;
  }

  [[noreturn]] static void refuse_array(nb::handle array, const char* name) {
    if (nb::ndarray<nb::ro> readable; nb::try_cast(array, readable, /*convert=*/false)) {
      refuse(nb::value_error, name, "is read-only, and cannot be an output");
    }
    std::string what = nb::inst_name(array).c_str();
    if (nb::hasattr(array, "dtype")) what = what + " of " + nb::str(nb::handle(nb::getattr(array, "dtype"))).c_str();
    refuse(nb::type_error, name, "is of type " + what + ", not an array that DLPack can share");
  }

  AnyTensor borrow(const DLTensor& described, const detail::ExchangeApi* library, std::shared_ptr<void> keep,
                   const char* name) try {
    join({open(described.device), described.device, library}, name);
    return view_dlpack(place_->device, described, std::move(keep));
  } catch (const Error& error) {
    refuse(nb::value_error, name, std::string("cannot be used: ") + error.what());
  }

  static Device open(DLDevice where) {
    static std::optional<Place> last;  // Guarded by the GIL.
    if (!last || last->dlpack.device_type != where.device_type || last->dlpack.device_id != where.device_id) {
      last = Place{device_of(where), where};
    }
    return last->device;
  }

  /// Each thread has its own, so that threads do not wait for each other on the CPU.
  const Queue& queue() const {
    struct Known {
      const detail::ExchangeApi* library;
      std::optional<void*> stream;
      Queue queue;
    };
    thread_local std::forward_list<Known> known;

    const Place& at = place();
    const detail::ExchangeApi* library = at.has_stream() ? at.library : nullptr;
    std::optional<void*> stream;
    if (at.has_stream()) stream = nullptr;  // The default stream, on which `__dlpack__` has made the array ready.
    if (library && library->current_stream(at.dlpack.device_type, at.dlpack.device_id, &*stream) != 0) {
      throw nb::python_error();
    }
    for (const Known& each : known) {
      if (each.queue.device() == at.device && each.library == library && each.stream == stream) return each.queue;
    }
    const auto allocator = library ? std::make_shared<detail::ExchangeAllocator>(*library, at.dlpack) : nullptr;
    return known
        .emplace_front(library, stream, stream ? Queue::borrow(at.device, *stream, allocator) : Queue(at.device))
        .queue;
  }

  template <class Framework>
  nb::object to_ndarray(const AnyTensor& tensor) const {
    const DLDataType type = dlpack_type(tensor.type());
    const nb::capsule owner(new AnyBuffer(tensor.buffer()),
                            [](void* kept) noexcept { delete static_cast<AnyBuffer*>(kept); });
    const auto* shape = reinterpret_cast<const std::size_t*>(tensor.shape().begin());
    const DLDevice device = place().of_results();
    return nb::ndarray<Framework>(detail::first_element(tensor), tensor.rank(), shape, owner, tensor.strides().begin(),
                                  {type.code, type.bits, type.lanes}, device.device_type, device.device_id)
        .cast();
  }

  std::optional<Place> place_;
  const char* first_ = nullptr;
};

}  // namespace cubist::python
