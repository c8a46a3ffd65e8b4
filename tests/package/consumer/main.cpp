#include <cubist/cubist.hpp>
using namespace cubist;

void scale(Slice<const float> in, Slice<float> out, F32 factor) {
  auto i = absolute_pos();
  if_ (i < in.size()) out[i] = in[i] * factor;
}

int main() {
  Queue q;
  Buffer<float> x = q.upload(std::vector<float>{1, 2, 3, 4});
  Buffer<float> y = q.empty<float>(4);
  launch<scale>(q, {1, 64}, x, y, 3);
  return q.read(y) == std::vector<float>{3, 6, 9, 12} ? 0 : 1;
}
