// A bundle's payload is a count and that many kernel records, and then the same for tuning records.
#include <filesystem>
#include <map>

#include "runtime/store/kernels.hpp"
#include "runtime/store/store.hpp"
#include "runtime/store/tuning_record.hpp"
#include "support/fail.hpp"

namespace cubist {
namespace {

using namespace store;

struct Bundle {
  std::vector<KernelRecord> kernels;
  std::vector<TuningRecord> tunings;
};

template <class Record>
void encode_list(Writer& out, const std::vector<Record>& records) {
  out.number(records.size());
  for (const Record& record : records) out.text(record.encode());
}

template <class Record>
std::vector<Record> decode_list(Reader& in) {
  std::vector<Record> records;
  for (std::uint64_t left = in.number(); left > 0; --left) records.push_back(Record::decode(in.text()));
  return records;
}

Bundle decode_bundle(const std::string& path, const Unsealed& contents) {
  if (!contents.fault.empty()) fail("the bundle {} {}", path, contents.fault);
  try {
    Reader in(contents.payload);
    return {decode_list<KernelRecord>(in), decode_list<TuningRecord>(in)};
  } catch (const Error& error) {
    fail("the bundle {} is damaged: {}", path, error.what());
  }
}

bool is_current(const KernelRecord& record) { return record.identity.compiler == detail::source_digest(); }

/// One record of each kernel for each target and driver, with this release's code where there is a choice.
std::vector<KernelRecord> distinct_kernels(std::vector<KernelRecord> records) {
  std::map<std::string, KernelRecord> chosen;
  for (KernelRecord& record : records) {
    if (record.ir.empty()) continue;
    record.identity.labels = {};
    const KernelIdentity& is = record.identity;
    const auto [place, added] =
        chosen.emplace(Writer().text(is.target).text(is.driver).hash(is.fingerprint).bytes, record);
    if (!added && is_current(record)) place->second = record;
  }
  records.clear();
  for (auto& [key, record] : chosen) records.push_back(std::move(record));
  return records;
}

void write_bundle(const std::string& path, const Bundle& bundle) {
  std::error_code absent;
  if (std::filesystem::is_other(path, absent)) fail("cannot write the bundle {}: it is not a regular file", path);
  Writer out;
  encode_list(out, bundle.kernels);
  encode_list(out, bundle.tunings);
  if (const int failure = write_sealed(path, Kind::Bundle, out.bytes)) {
    fail("cannot write the bundle {}: {}", path, std::strerror(failure));
  }
}

std::vector<Readiness> make_all_ready(const Device& device, const std::vector<KernelRecord>& kernels,
                                      const Directory& cache) {
  std::vector<Readiness> outcomes(kernels.size());
  std::vector<std::function<void()>> jobs;
  jobs.reserve(kernels.size());
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    jobs.emplace_back([&, i] { outcomes[i] = make_ready(device.state(), kernels[i], cache); });
  }
  prepare_all(jobs);
  return outcomes;
}

}  // namespace

BundleSummary export_bundle(const std::string& path) {
  const Directory cache = directory();
  if (!cache.settings().is_on()) fail("cannot export the bundle {}: the disk cache is off", path);
  const std::vector<std::string> kernels = cache.read_all(Kind::Kernel);
  const Bundle bundle{distinct_kernels(decode_each<KernelRecord>(kernels)),
                      decode_each<TuningRecord>(cache.read_all(Kind::Tuning))};
  write_bundle(path, bundle);
  return {.kernels = bundle.kernels.size(), .tunings = bundle.tunings.size()};
}

BundleSummary import_bundle(const std::string& path, const Device& device) {
  const Unsealed contents = read_sealed(path, Kind::Bundle);
  const Bundle bundle = decode_bundle(path, contents);
  BundleSummary summary{.kernels = bundle.kernels.size(), .tunings = bundle.tunings.size()};
  const bool fits = directory().can_hold(summary.kernels + summary.tunings, contents.payload.size());
  const Directory cache = fits ? directory() : Directory({});
  for (const TuningRecord& tuning : bundle.tunings)
    summary.saved &= keep(cache, Kind::Tuning, tuning.key(), tuning.encode());
  for (const KernelRecord& kernel : bundle.kernels) {
    if (is_current(kernel)) summary.saved &= keep(cache, Kind::Kernel, kernel.identity.key(), kernel.encode());
  }
  for (const Readiness& outcome : make_all_ready(device, bundle.kernels, cache)) {
    summary.ready += outcome.ready;
    summary.recompiled += outcome.recompiled;
    summary.saved &= outcome.saved;
  }
  return summary;
}

}  // namespace cubist
