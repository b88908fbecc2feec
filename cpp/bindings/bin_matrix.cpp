#include "cpu/data/bin_matrix.hpp"

#include <numeric>

#include "bindings/arrays.hpp"
#include "cpu/data/checksum.hpp"
#include "cpu/runtime/radix_sort.hpp"
#include "cpu/runtime/row_loops.hpp"

namespace woodlot {
namespace {

void check_features(const BinMatrix& matrix, std::span<const int> features) {
  const auto exists = [&](int feature) { return feature >= 0 && feature < matrix.n_features(); };
  require(std::ranges::all_of(features, exists), "No such feature.");
}

// The binnings share `bounds`, and keep it alive. A feature of numbers has -1 for its `n_codes`.
void make_matrix(BinMatrix* self, Array<const double> bounds, Array<const int64_t> starts,
                 Array<const bool> exact, Array<const bool> for_floats, Array<const int> n_codes,
                 size_t n_rows, const BinMatrix* base,
                 const std::optional<std::vector<int>>& base_features, bool sparse) {
  const size_t n = exact.size();
  const int64_t* const start = starts.data();
  require(starts.size() == n + 1 && for_floats.size() == n && n_codes.size() == n &&
              start[0] == 0 && size_t(start[n]) == bounds.size() &&
              std::ranges::is_sorted(span_of(starts)),
          "Unequal lengths.");
  const auto owner = std::make_shared<Array<const double>>(bounds);
  std::vector<Binning> binnings(n);
  for (size_t i = 0; i < n; ++i) {
    binnings[i] =
        n_codes.data()[i] >= 0
            ? Binning::of_categories(n_codes.data()[i])
            : Binning::of_numbers({owner, bounds.data() + start[i]}, int(start[i + 1] - start[i]),
                                  exact.data()[i], for_floats.data()[i]);
  }
  require(!base || base->n_rows() == n_rows, "Unequal lengths.");
  require(!base_features || base, "No base.");
  if (base_features) check_features(*base, *base_features);
  new (self) BinMatrix(std::move(binnings), n_rows, base, base_features, sparse);
}

nb::object bins_of(nb::handle self, int feature) {
  const auto& matrix = nb::cast<const BinMatrix&>(self);
  check_features(matrix, {&feature, 1});
  const BinColumn& column = matrix.column(feature);
  return column.visit([&]<class Bin>(Bin* bins) -> nb::object {
    if (bins == nullptr) {
      std::vector<Bin> all(matrix.n_rows(), Bin(column.sparse->default_bin));
      for (size_t i = 0; i < column.sparse->size(); ++i)
        all[column.sparse->rows()[i]] = Bin(column.sparse->bins()[i]);
      return to_numpy(std::move(all)).cast();
    }
    return Result<Bin>(bins, {matrix.n_rows()}, self).cast();
  });
}

// Returns the features' bins in some ascending rows, as features × rows.
auto bins_at(const BinMatrix& matrix, const std::vector<int>& features, Array<const int64_t> wanted,
             int n_threads) {
  check_features(matrix, features);
  const auto exists = [&](int64_t row) { return size_t(row) < matrix.n_rows(); };
  require(std::ranges::all_of(span_of(wanted), exists), "No such row.");
  const std::vector<Row> rows(wanted.data(), wanted.data() + wanted.size());
  std::vector<uint16_t> bins(features.size() * rows.size());
  without_gil([&] {
    parallel_for(features.size(), n_threads, [&](size_t j, int) {
      matrix.column(features[j]).read(rows, bins.data() + j * rows.size());
    });
  });
  return to_numpy(std::move(bins));
}

// Returns where each feature's entries start, their rows and bins, and each feature's default bin.
nb::tuple entries_of(const BinMatrix& matrix, const std::vector<int>& features) {
  check_features(matrix, features);
  std::vector<int64_t> starts{0};
  std::vector<Row> rows;
  std::vector<uint16_t> bins, default_bins;
  for (int feature : features) {
    const SparseColumn* const column = matrix.column(feature).sparse;
    require(column != nullptr, "The column is not sparse.");
    rows.insert(rows.end(), column->rows().begin(), column->rows().end());
    bins.insert(bins.end(), column->bins().begin(), column->bins().end());
    default_bins.push_back(column->default_bin);
    starts.push_back(std::ssize(rows));
  }
  return nb::make_tuple(to_numpy(std::move(starts)), to_numpy(std::move(rows)),
                        to_numpy(std::move(bins)), to_numpy(std::move(default_bins)));
}

// Returns for each row the sum of a hash of its bin in each of the features.
auto row_hashes(const BinMatrix& matrix, const std::vector<int>& features, int n_threads) {
  check_features(matrix, features);
  std::vector<uint64_t> hashes(matrix.n_rows());
  without_gil([&] {
    uint64_t common = 0;
    for (int feature : features) {
      checkpoint();
      const auto hash = [key = child_key(0, feature)](uint16_t bin) { return child_key(key, bin); };
      const BinColumn& column = matrix.column(feature);
      if (column.data != nullptr) {
        column.visit([&](const auto* bins) {
          for_each_row(hashes.size(), n_threads,
                       [=, out = hashes.data()](size_t row) { out[row] += hash(bins[row]); });
        });
        continue;
      }
      const uint64_t usual = hash(column.sparse->default_bin);
      common += usual;
      for (size_t i = 0; i < column.sparse->size(); ++i)
        hashes[column.sparse->rows()[i]] += hash(column.sparse->bins()[i]) - usual;
    }
    for (uint64_t& hash : hashes) hash += common;
  });
  return to_numpy(std::move(hashes));
}

uint64_t matrix_checksum(const BinMatrix& matrix, size_t n_rows, int64_t first_row, int n_threads) {
  std::vector<uint64_t> sums(matrix.n_features());
  require(n_rows <= matrix.n_rows(), "No such row.");
  n_threads = threads_for(double(n_rows * sums.size()) / 20, n_threads);
  parallel_for(sums.size(), n_threads, [&](size_t i, int) {
    const BinColumn& column = matrix.column(static_cast<int>(i));
    const Key key = child_key(0, i);
    const auto of_dense = [&](auto* bins) { return checksum(bins, n_rows, first_row, key); };
    sums[i] = column.data ? column.visit(of_dense) : checksum(*column.sparse, key);
  });
  return std::reduce(sums.begin(), sums.end());
}

double threshold_of(const BinMatrix& matrix, int feature, int last_left, int first_right) {
  require(feature >= 0 && feature < matrix.n_features(), "No such feature.");
  const Binning& binning = matrix.binnings()[feature];
  const bool ascends = first_right == 0 || last_left < first_right;
  require(!binning.categorical && last_left > 0 && ascends && first_right < binning.n_bins,
          "No such cut.");
  return binning.threshold(last_left, first_right);
}

// Returns the quantile_edges of each sample, whose values may be in any order, or missing.
nb::list edges_of_samples(const std::vector<Array<const double>>& samples, int n_bins,
                          const std::vector<bool>& for_floats, int n_threads) {
  require(for_floats.size() == samples.size(), "Unequal lengths.");
  std::vector<std::vector<double>> edges(samples.size());
  without_gil([&] {
    parallel_for(samples.size(), n_threads, [&](size_t i, int) {
      std::vector<double> values = vector_of(samples[i]);
      std::erase_if(values, [](double x) { return x != x; });
      // Adding zero turns -0 into 0, so that the edges do not depend on which comes first.
      for (double& x : values) x += 0.0;
      radix_sort(values);
      edges[i] = quantile_edges(values, n_bins, for_floats[i]);
    });
  });
  nb::list answers;
  for (std::vector<double>& of_sample : edges) answers.append(to_numpy(std::move(of_sample)));
  return answers;
}

}  // namespace

void bind_bin_matrix(nb::module_& module) {
  module.def("quantile_edges", edges_of_samples);
  module.def("without_rounding_errors", [](Array<const double> values) {
    return to_numpy(without_rounding_errors(span_of(values)));
  });

  nb::class_<BinMatrix>(module, "BinMatrix")
      .def("__init__", make_matrix, "bounds"_a, "starts"_a, "exact"_a, "for_floats"_a, "n_codes"_a,
           "n_rows"_a, "base"_a.none(), "base_features"_a = nb::none(), "sparse"_a = false)
      .def(
          "fill",
          [](BinMatrix& matrix, const HeldSource& held, const std::vector<Feature>& features,
             size_t first_row, int n_threads) {
            require(first_row + held.source.n_rows <= matrix.n_rows(), "Too many rows.");
            matrix.fill(held.with(features), features, first_row, n_threads);
          },
          WithoutGil())
      .def("arrange", &BinMatrix::arrange, WithoutGil())
      .def("bins", bins_of)
      .def("bins_at", bins_at)
      .def("threshold", threshold_of)
      .def("entries", entries_of)
      .def("row_hashes", row_hashes)
      .def("checksum", matrix_checksum, WithoutGil());
}

}  // namespace woodlot
