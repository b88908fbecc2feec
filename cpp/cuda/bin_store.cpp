#include "cuda/bin_store.hpp"

#include "cpu/runtime/thread_pool.hpp"

namespace woodlot::cuda {

Rule DeviceMatrix::rule_of(const BinSplit& split, Stream& stream) const {
  Rule rule{*columns[split.feature], nullptr, uint32_t(split.last_left), split.missing_left};
  if (const Binning& binning = host.binnings()[split.feature]; binning.categorical) {
    std::vector<uint32_t> set(blocks_for(binning.n_bins, 32));
    for (int category : split.categories) {
      const int bin = category + split.category_to_bin;
      if (bin < binning.n_bins) set[bin / 32] |= 1U << bin % 32;
    }
    rule.set = stream.stage(set);
  }
  return rule;
}

std::shared_ptr<const DeviceMatrix> BinStore::copy_of(const BinMatrix& host) {
  if (host.is_sparse()) throw std::invalid_argument("A GPU cannot take a sparse bin matrix.");
  if (auto known = matrices_[&host].lock()) return known;
  const auto matrix = std::make_shared<DeviceMatrix>(DeviceMatrix{host});
  send_columns(*matrix);
  group_columns(*matrix);
  std::vector<FeatureBins> features;
  for (const Binning& binning : host.binnings()) {
    const auto first_cell = static_cast<uint32_t>(host.first_cell(int(features.size())));
    features.push_back({first_cell, uint32_t(binning.n_bins), binning.categorical});
    if (binning.categorical) {
      matrix->most_category_bins = std::max(matrix->most_category_bins, binning.n_bins);
    }
  }
  matrix->features = stream_.copy_of(features.data(), features.size());
  matrices_[&host] = matrix;
  return matrix;
}

// The new columns share one allocation, since each allocation is slow.
void BinStore::send_columns(DeviceMatrix& matrix) {
  const BinMatrix& host = matrix.host;
  const size_t length = blocks_for(host.n_rows(), 128) * 128;
  size_t n_bytes = 0;
  for (int feature = 0; feature < host.n_features(); ++feature) {
    const BinColumn& column = host.column(feature);
    matrix.columns.push_back(columns_[column.data].lock());
    if (!matrix.columns.back()) n_bytes += length << column.wide;
  }
  if (n_bytes == 0) return;
  const DeviceArray<uint8_t> bytes = stream_.allocate<uint8_t>(n_bytes);
  uint8_t* next = bytes.get();
  for (int feature = 0; feature < host.n_features(); ++feature) {
    if (matrix.columns[feature]) continue;
    checkpoint();
    const BinColumn& column = host.column(feature);
    stream_.upload(next, column.data, host.n_rows() << column.wide);
    const auto held =
        std::make_shared<std::pair<Column, DeviceArray<uint8_t>>>(Column{next, column.wide}, bytes);
    columns_[column.data] = matrix.columns[feature] = {held, &held->first};
    next += length << column.wide;
  }
}

void BinStore::group_columns(DeviceMatrix& matrix) {
  std::vector<BinGroup> groups;
  std::vector<int> narrow;
  for (int feature = 0; feature < matrix.host.n_features(); ++feature) {
    if (matrix.columns[feature]->is_wide) {
      groups.push_back(group_of(matrix, {&feature, 1}));
    } else {
      narrow.push_back(feature);
    }
  }
  for (std::span rest = narrow; !rest.empty();) {
    const size_t n = std::min<size_t>(rest.size(), BinGroup::kWidth);
    groups.push_back(group_of(matrix, rest.first(n)));
    rest = rest.subspan(n);
  }
  matrix.groups = stream_.copy_of(groups.data(), groups.size());
  matrix.n_groups = static_cast<uint32_t>(groups.size());
}

BinGroup BinStore::group_of(DeviceMatrix& matrix, std::span<const int> features) {
  const BinMatrix& host = matrix.host;
  BinGroup group{*matrix.columns[features[0]], uint32_t(features.size()), 0, {}};
  GroupBins arrange{Row(host.n_rows()), group.n_features, {}, nullptr};
  Addresses addresses;
  for (size_t k = 0; k < features.size(); ++k) {
    group.first_cell[k] = static_cast<uint32_t>(host.first_cell(features[k]));
    group.most_bins = std::max<uint32_t>(group.most_bins, host.binnings()[features[k]].n_bins);
    arrange.columns[k] = matrix.columns[features[k]]->bins;
    addresses.push_back(host.column(features[k]).data);
  }
  if (group.column.is_wide) return group;

  DeviceArray<uint8_t>& rows = matrix.group_rows.emplace_back(group_rows_[addresses].lock());
  if (!rows) {
    group_rows_[addresses] = rows = stream_.allocate<uint8_t>(host.n_rows() * BinGroup::kWidth);
    arrange.rows = rows.get();
    stream_.launch(grid_over<GroupBins>(host.n_rows()), arrange);
  }
  group.column.bins = rows.get();
  return group;
}

}  // namespace woodlot::cuda
