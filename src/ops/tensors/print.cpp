// A tensor's values as text.
#include <ostream>

#include "ops/common.hpp"
#include "runtime/device_state.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace ops {
namespace {

/// A tensor with more elements than this shows only the ends of each long axis.
constexpr std::size_t most_elements = 1000;
constexpr std::int64_t end_length = 3;

template <class T>
std::string text_of(T value) {
  if constexpr (std::is_integral_v<T>) {
    return fmt::format("{}", value);
  } else if constexpr (is_complex(dtype_of<T>)) {
    return fmt::format("{:g}{:+g}i", value.real(), value.imag());
  } else if constexpr (std::is_same_v<T, e2m1x2>) {
    return fmt::format("({} {})", text_of(value.first()), text_of(value.second()));
  } else {
    return fmt::format("{:g}", static_cast<double>(value));
  }
}

template <std::size_t... Types>
std::vector<std::string> texts_of(const Queue& queue, const AnyTensor& tensor, std::index_sequence<Types...>) {
  std::vector<std::string> texts;
  with_type<HostType<static_cast<DType>(Types)>...>(tensor.type(), [&]<class T>() {
    for (const T value : read(queue, tensor.as<T>())) texts.push_back(text_of(value));
  });
  return texts;
}

/// Lays out the texts of the elements that are shown, with the columns aligned.
struct Page {
  const Dims &whole, &shown;
  std::span<const std::string> texts;
  std::size_t width;
  std::string text;

  void add(std::size_t axis) {
    if (axis == shown.size()) {
      text += fmt::format("{:>{}}", texts.front(), width);
      texts = texts.subspan(1);
      return;
    }
    const std::size_t line_ends = shown.size() - 1 - axis;
    const std::string gap = "," + std::string(line_ends, '\n') + std::string(line_ends == 0 ? 1 : axis + 1, ' ');
    text += '[';
    for (std::int64_t i = 0; i < shown[axis]; ++i) {
      if (i > 0) text += gap;
      if (i == end_length && shown[axis] < whole[axis]) text += "..." + gap;
      add(axis + 1);
    }
    text += ']';
  }
};

}  // namespace

std::string to_string(const Queue& queue, const AnyTensor& tensor) {
  const std::string heading = fmt::format("{} {}\n", name(tensor.type()), tensor.shape().text());
  if (tensor.size() == 0) return heading + "[]";
  AnyTensor shown = tensor;
  for (std::size_t axis = 0; tensor.size() > most_elements && axis < tensor.rank(); ++axis) {
    const std::int64_t extent = tensor.shape()[axis];
    if (extent <= 2 * end_length) continue;
    const AnyTensor first = shown.sliced(axis, 0, end_length),
                    last = shown.sliced(axis, extent - end_length, end_length);
    shown = concatenate(queue, {first, last}, static_cast<std::int64_t>(axis));
  }
  const std::vector<std::string> texts = texts_of(queue, shown, std::make_index_sequence<dtype_count>());
  Page page{tensor.shape(), shown.shape(), texts, std::ranges::max(texts, {}, &std::string::size).size(), heading};
  page.add(0);
  return page.text;
}

}  // namespace ops

std::ostream& operator<<(std::ostream& stream, const AnyTensor& tensor) {
  const detail::DeviceState* device = tensor.buffer().memory().device;
  return stream << ops::to_string(Queue(Device::open(device ? device->name : "check")), tensor);
}

}  // namespace cubist
