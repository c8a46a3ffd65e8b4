// Must not compile: trials would run on the caller's own buffer.
#include <cubist/autotune.hpp>

struct Job {
  cubist::Buffer<float> values;
};

void run(const cubist::Tuner<Job>& tuner, const cubist::Queue& queue, const Job& job) { tuner.run(queue, {}, job); }
