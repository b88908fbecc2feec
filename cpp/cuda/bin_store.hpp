// Bin matrices on the card.
#pragma once

#include "cpu/data/bin_matrix.hpp"
#include "cuda/kernels/histograms.hpp"
#include "cuda/kernels/splits.hpp"
#include "cuda/stream.hpp"
#include "tree/bin_split.hpp"

namespace woodlot::cuda {

// The bins by column for following splits, and by group for histograms.
struct DeviceMatrix {
  const BinMatrix& host;
  std::vector<std::shared_ptr<const Column>> columns = {};
  std::vector<DeviceArray<uint8_t>> group_rows = {};
  DeviceArray<FeatureBins> features = {};
  DeviceArray<BinGroup> groups = {};
  uint32_t n_groups = 0;
  int most_category_bins = 0;

  // Stages any set of categories.
  Rule rule_of(const BinSplit& split, Stream& stream) const;
};

// The fold models of a fit, and its candidates, share most of their columns. The store sends each
// only once, for as long as any of them holds it. Whoever holds a DeviceMatrix keeps its host
// matrix alive, so an address on the host identifies what is on the card.
class BinStore {
 public:
  explicit BinStore(Stream& stream) : stream_(stream) {}

  std::shared_ptr<const DeviceMatrix> copy_of(const BinMatrix& matrix);

 private:
  using Addresses = std::vector<const void*>;

  void send_columns(DeviceMatrix& matrix);
  void group_columns(DeviceMatrix& matrix);
  BinGroup group_of(DeviceMatrix& matrix, std::span<const int> features);

  Stream& stream_;
  std::map<const BinMatrix*, std::weak_ptr<const DeviceMatrix>> matrices_;
  std::map<const void*, std::weak_ptr<const Column>> columns_;
  std::map<Addresses, std::weak_ptr<uint8_t>> group_rows_;
};

}  // namespace woodlot::cuda
