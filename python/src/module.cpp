// The module, its errors, and tensors on devices that DLPack cannot describe.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"

namespace cubist::python {
namespace {

/// The bytes of a contiguous tensor in host memory.
std::span<std::byte> host_bytes(const AnyTensor& tensor) {
  return {static_cast<std::byte*>(detail::first_element(tensor)), tensor.size() * element_bytes(tensor.type())};
}

/// A Call whose arrays must be in host memory.
Arguments on_host() {
  Arguments host;
  host.join({Device::open("cpu"), {kDLCPU, 0}}, "host memory");
  return host;
}

Arguments on_device(const Device& device) {
  Arguments call;
  call.join({device}, "self");
  return call;
}

Resident upload(const Other& array, const std::string& device_name) {
  Arguments host = on_host();
  const ops::Expression source = host.expression(array, "array");
  const AnyTensor dense = host.run([&](const Queue& queue) { return ops::contiguous(queue, source); });
  const Device device = device_name.empty() ? Device::open() : Device::open(device_name);
  return on_device(device).run([&](const Queue& queue) {
    const AnyTensor tensor = ops::empty(queue, dense.type(), dense.shape());
    queue.write(tensor.buffer().bytes(), host_bytes(dense));
    return Resident{tensor, device};
  });
}

nb::object read(const Resident& self, const Out& out) {
  Arguments host = on_host();
  const DType type = self.tensor.type();
  const Dims& shape = self.tensor.shape();
  const AnyTensor into = out ? host.Call::output(*out, "out")
                             : host.run([&](const Queue& queue) { return ops::empty(queue, type, shape); });
  if (into.type() != type || into.shape() != shape || !into.is_contiguous()) {
    throw nb::value_error(
        ("`out` must be contiguous, of " + std::string(name(type)) + " and of shape " + shape.text()).c_str());
  }
  on_device(self.device).run([&](const Queue& queue) {
    const AnyTensor dense = ops::contiguous(queue, self.tensor);
    queue.read(dense.buffer().slice(dense.size() == 0 ? 0 : dense.offset(), dense.size()).bytes(), host_bytes(into));
  });
  return out ? *out : host.give(into);
}

std::vector<std::string> devices() {
  std::vector<std::string> names;
  for (const DeviceListing& listing : Device::list()) {
    if (listing.unavailable.empty()) names.push_back(listing.name);
  }
  return names;
}

void bind_tensor(nb::module_& module) {
  nb::class_<Resident>(module, "Tensor", nb::is_final(), "An array in cubist's own memory, on any of its devices.")
      .def_prop_ro("shape", [](const Resident& self) { return to_shape(self.tensor.shape()); })
      .def_prop_ro("dtype", [](const Resident& self) { return python_name(self.tensor.type()); })
      .def_prop_ro("device", [](const Resident& self) { return self.device.name(); })
      .def(
          "permute",
          [](const Resident& self, const Integers& axes) {
            return Resident{self.tensor.permuted(to_dims(axes, "axes")), self.device};
          },
          "axes"_a, "A view whose axis `i` is this one's `axes[i]`.")
      .def(
          "reshape",
          [](const Resident& self, const Integers& shape) {
            return Resident{self.tensor.reshaped(to_dims(shape, "shape")), self.device};
          },
          "shape"_a, "A view of a contiguous tensor.")
      .def("read", read, "out"_a = nb::none(),
           nb::sig("def read(self, out: cubist._types.Shared | None = None) -> typing.Any"),
           "Waits, and gives the elements as a NumPy array, or in a contiguous host array.")
      .def(
          "wait", [](const Resident& self) { on_device(self.device).run([](const Queue& queue) { queue.wait(); }); },
          "Waits for all that this thread has sent to the tensor's device.")
      .def("__repr__", [](const Resident& self) {
        return std::string("cubist.Tensor(") + name(self.tensor.type()) + self.tensor.shape().text() + " on " +
               self.device.name() + ")";
      });
  module.def("upload", upload, "array"_a, "device"_a = "", "Copies a host array to a device, by default the fastest.");
  module.def("devices", devices, "The names of the devices that are present, fastest first.");
}

}  // namespace
}  // namespace cubist::python

NB_MODULE(_core, module) {
  using namespace cubist::python;
  const nb::exception<cubist::Error> error(module, "Error", PyExc_RuntimeError);
  const nb::exception<cubist::OutOfMemory> out_of_memory(module, "OutOfMemory", error);
  bind_tensor(module);
  bind_expressions(module);
  bind_operations(module);
  bind_ordering(module);
  bind_quantized(module);
  bind_products(module);
}
