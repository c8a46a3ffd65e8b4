#include "cpu/pocl.hpp"

#ifdef CUBIST_BENCH_OPENCL

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include <array>
#include <cstdlib>

#include "support/fail.hpp"

namespace cubist::bench {
namespace {

void check(cl_int status, const char* call) {
  if (status != CL_SUCCESS) fail("{} failed with OpenCL error {}", call, status);
}

/// Calls a function that makes an object, and owns that.
template <class Object, class... Parameters, class... Arguments>
auto create(Object* (*make)(Parameters...), cl_int (*release)(Object*), Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Object* object = make(arguments..., &status);
  check(status, "making an object");
  return std::shared_ptr<Object>(object, release);
}

class OpenClDevice final : public Pocl {
public:
  OpenClDevice(cl_platform_id platform, cl_device_id device)
      : platform_(platform),
        device_(device),
        context_(create(clCreateContext, clReleaseContext, nullptr, 1U, &device_, nullptr, nullptr)),
        queue_(create(clCreateCommandQueueWithProperties, clReleaseCommandQueue, context_.get(), device, nullptr)) {}

  std::string name() const override {
    std::array<char, 512> text{};
    check(clGetPlatformInfo(platform_, CL_PLATFORM_VERSION, text.size(), text.data(), nullptr), "clGetPlatformInfo");
    // As in "OpenCL 3.0 PoCL 3.1+debian  Linux".
    const std::string version = std::string(text.data()).substr(std::string_view("OpenCL 3.0 ").size());
    return version.substr(0, version.find_first_of(" +", version.find(' ') + 1));
  }

  Memory upload(std::span<const float> values) override {
    return create(clCreateBuffer, clReleaseMemObject, context_.get(), cl_mem_flags{CL_MEM_COPY_HOST_PTR},
                  values.size_bytes(), const_cast<float*>(values.data()));
  }

  std::vector<float> read(const Memory& memory, std::size_t count) override {
    std::vector<float> values(count);
    check(clEnqueueReadBuffer(queue_.get(), static_cast<cl_mem>(memory.get()), CL_TRUE, 0, count * sizeof(float),
                              values.data(), 0, nullptr, nullptr),
          "clEnqueueReadBuffer");
    return values;
  }

  std::function<void()> build(const std::string& source, const Grid& grid, std::vector<Argument> arguments) override {
    const char* text = source.c_str();
    const auto program = create(clCreateProgramWithSource, clReleaseProgram, context_.get(), 1U, &text, nullptr);
    check(clBuildProgram(program.get(), 1, &device_, "", nullptr, nullptr), "clBuildProgram");
    const auto kernel = create(clCreateKernel, clReleaseKernel, program.get(), "run");
    for (cl_uint i = 0; i < arguments.size(); ++i) {
      const auto set = [&](const auto& value) {
        check(clSetKernelArg(kernel.get(), i, sizeof value, static_cast<const void*>(&value)), "clSetKernelArg");
      };
      const Memory* memory = std::get_if<Memory>(&arguments[i]);
      memory ? set(memory->get()) : std::visit(set, arguments[i]);
    }
    std::array<std::size_t, 3> local{};
    std::array<std::size_t, 3> global{};
    for (unsigned axis = 0; axis < 3; ++axis) {
      local[axis] = grid.units[axis];
      global[axis] = grid.units[axis] * grid.cubes[axis];
    }
    return [queue = queue_, kernel, local, global, kept_alive = std::move(arguments)] {
      check(clEnqueueNDRangeKernel(queue.get(), kernel.get(), 3, nullptr, global.data(), local.data(), 0, nullptr,
                                   nullptr),
            "clEnqueueNDRangeKernel");
      check(clFinish(queue.get()), "clFinish");
    };
  }

private:
  cl_platform_id platform_;
  cl_device_id device_;
  std::shared_ptr<_cl_context> context_;
  std::shared_ptr<_cl_command_queue> queue_;
};

}  // namespace

std::unique_ptr<Pocl> Pocl::open() {
  setenv("POCL_KERNEL_CACHE", "0", 1);
  std::array<cl_platform_id, 16> platforms{};
  clGetPlatformIDs(platforms.size(), platforms.data(), nullptr);
  for (cl_platform_id platform : platforms) {
    cl_device_id device = nullptr;
    if (platform && clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr) == CL_SUCCESS) {
      return std::make_unique<OpenClDevice>(platform, device);
    }
  }
  return nullptr;
}

}  // namespace cubist::bench

#else

std::unique_ptr<cubist::bench::Pocl> cubist::bench::Pocl::open() { return nullptr; }

#endif
