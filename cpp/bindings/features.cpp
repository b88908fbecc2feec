#include <string_view>

#include "bindings/arrays.hpp"
#include "cpu/data/checksum.hpp"
#include "cpu/data/distinct_values.hpp"
#include "cpu/data/sparse_bins.hpp"
#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

ValueType type_of(const Py_buffer& buffer) {
  std::string_view format = buffer.format;
  if (format.starts_with('=') || format.starts_with('@')) format.remove_prefix(1);
  if (std::endian::native == std::endian::little && format.starts_with('<'))
    format.remove_prefix(1);
  if (format == "d") return double{};
  if (format == "f") return float{};
  if (format == "?") return bool{};
  require(format.size() == 1 && format.find_first_of("bhilqBHILQ") == 0, "Unreadable array type.");
  constexpr ValueType kSigned[] = {std::int8_t{}, std::int16_t{}, int32_t{}, int64_t{}};
  constexpr ValueType kUnsigned[] = {uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{}};
  return (format[0] >= 'a' ? kSigned : kUnsigned)[std::countr_zero(size_t(buffer.itemsize))];
}

Source::Column column_of(const Py_buffer& buffer) {
  return {static_cast<const char*>(buffer.buf), buffer.strides[0], type_of(buffer)};
}

template <class T>
std::span<const T> hold_list(HeldSource& held, nb::handle array) {
  const Py_buffer& buffer = held.hold(array, 1);
  require(buffer.itemsize == sizeof(T) && PyBuffer_IsContiguous(&buffer, 'C'), "Wrong index type.");
  return {static_cast<const T*>(buffer.buf), size_t(buffer.shape[0])};
}

HeldSource pick_rows(HeldSource held, size_t n_rows, nb::handle rows) {
  held.source.n_rows = n_rows;
  if (rows.is_none()) return held;
  const auto picked = hold_list<int64_t>(held, rows);
  require(picked.empty() || (picked.front() >= 0 && size_t(picked.back()) < n_rows),
          "No such row.");
  held.source.rows = picked.data();
  held.source.n_rows = picked.size();
  return held;
}

HeldSource of_matrix(nb::handle matrix, nb::handle rows) {
  HeldSource held;
  const Py_buffer& buffer = held.hold(matrix, 2);
  held.source.matrix = column_of(buffer);
  held.source.column_stride = buffer.strides[1];
  held.source.n_columns = static_cast<int>(buffer.shape[1]);
  return pick_rows(std::move(held), buffer.shape[0], rows);
}

// `parts` are the stored values, their rows, the other rows' value and the number of rows.
size_t add_sparse_column(HeldSource& held, nb::handle parts) {
  const Py_buffer& values = held.hold(parts[0], 1);
  const size_t n_values = values.shape[0];
  Source::Column column = column_of(values);
  column.is_sparse = true;
  column.stored_rows = hold_list<int32_t>(held, parts[1]);
  column.fill = nb::cast<double>(parts[2]);
  require(column.stored_rows.size() == n_values, "Each stored value needs a row.");
  held.source.columns.push_back(column);
  return nb::cast<size_t>(parts[3]);
}

// Adds a column to the source, and returns the column's number of rows.
size_t add_column(HeldSource& held, nb::handle column) {
  if (!nb::isinstance<nb::tuple>(column)) {
    const Py_buffer& buffer = held.hold(column, 1);
    held.source.columns.push_back(column_of(buffer));
    return buffer.shape[0];
  }
  if (nb::len(column) == 4) return add_sparse_column(held, column);
  require(nb::len(column) == 2, "Text is a pair of starts and words.");
  const auto starts = hold_list<int64_t>(held, column[0]);
  const auto words = hold_list<int32_t>(held, column[1]);
  require(!starts.empty() && starts.front() >= 0 && size_t(starts.back()) <= words.size() &&
              std::ranges::is_sorted(starts),
          "No such word.");
  held.source.columns.push_back({nullptr, 0, int32_t{}, starts.data(), words.data()});
  return starts.size() - 1;
}

HeldSource of_columns(nb::tuple columns, nb::handle rows, bool is_mostly_zero) {
  HeldSource held;
  require(columns.size() > 0, "No columns.");
  const size_t n_rows = add_column(held, columns[0]);
  for (size_t i = 1; i < columns.size(); ++i) {
    require(add_column(held, columns[i]) == n_rows, "Unequal columns.");
  }
  held.source.n_columns = static_cast<int>(columns.size());
  held.source.is_mostly_zero = is_mostly_zero;
  return pick_rows(std::move(held), n_rows, rows);
}

HeldSource of_sparse(nb::handle entries, nb::handle entry_row, nb::handle entry_start,
                     size_t n_rows, nb::handle rows) {
  HeldSource held;
  held.source.matrix = column_of(held.hold(entries, 1));
  held.source.entry_row = hold_list<int32_t>(held, entry_row).data();
  const auto starts = hold_list<int32_t>(held, entry_start);
  held.source.entry_start = starts.data();
  held.source.n_columns = static_cast<int>(starts.size() - 1);
  held.source.is_mostly_zero = 8.0 * starts.back() < double(n_rows) * held.source.n_columns;
  return pick_rows(std::move(held), n_rows, rows);
}

nb::list distinct(const HeldSource& held, const std::vector<Feature>& features, size_t limit,
                  int n_threads) {
  auto found =
      without_gil([&] { return distinct_values(held.with(features), features, limit, n_threads); });
  nb::list answers;
  for (DistinctValues& values : found)
    answers.append(values ? nb::object(to_numpy(std::move(*values)).cast())
                          : nb::object(nb::none()));
  return answers;
}

nb::tuple sparse_bins(const HeldSource& held, const HeldSource& sample,
                      const std::vector<Feature>& features, Array<const bool> for_floats,
                      int max_bins, int n_threads) {
  require(for_floats.size() == features.size(), "Unequal lengths.");
  ChosenBins bins = without_gil([&] {
    return choose_sparse_bins(held.with(features), sample.with(features), features,
                              span_of(for_floats), max_bins, n_threads);
  });
  return nb::make_tuple(to_numpy(std::move(bins.bounds)), to_numpy(std::move(bins.starts)),
                        to_numpy(std::move(bins.exact)));
}

// Feature j is the numbers of column j, unless `others` has another for that position.
void make_features(std::vector<Feature>* self, int n, nb::dict others) {
  std::vector<Feature> features(n);
  for (int j = 0; j < n; ++j) features[j].column = j;
  for (const auto [j, feature] : others)
    features.at(nb::cast<size_t>(j)) = nb::cast<Feature>(feature);
  new (self) std::vector<Feature>(std::move(features));
}

void read_features(const HeldSource& held, const std::vector<Feature>& features, int n_threads,
                   Array<double> out) {
  const Source& source = held.with(features);
  require(out.size() == features.size() * source.n_rows, "Wrong size.");
  parallel_blocks(source.n_rows, 512, n_threads, [&](size_t begin, size_t end, int) {
    for (size_t i = 0; i < features.size(); ++i) {
      source.read(features[i], begin, end - begin, out.data() + i * source.n_rows + begin);
    }
  });
}

}  // namespace

const Py_buffer& HeldSource::hold(nb::handle array, int n_dimensions) {
  auto buffer = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(array.ptr(), buffer.get(), PyBUF_RECORDS_RO) != 0)
    throw nb::python_error();
  require(buffers.emplace_back(buffer.release())->ndim == n_dimensions, "Wrong dimensions.");
  return *buffers.back();
}

const Source& HeldSource::with(std::span<const Feature> features) const {
  for (const Feature& feature : features) {
    require(feature.column >= 0 && feature.column < source.n_columns, "No such column.");
  }
  return source;
}

void bind_features(nb::module_& module) {
  nb::enum_<Reading>(module, "Reading")
      .value("number", Reading::value)
      .value("category", Reading::category)
      .value("lookup", Reading::lookup)
      .value("month", Reading::month)
      .value("day", Reading::day)
      .value("weekday", Reading::weekday)
      .value("day_of_year", Reading::day_of_year)
      .value("hour", Reading::hour)
      .value("word", Reading::word)
      .value("word_sum", Reading::word_sum);

  nb::class_<Feature>(module, "Feature")
      .def(
          "__init__",
          [](Feature* self, int column, Reading reading, int n_codes,
             std::optional<Array<const double>> lookup) {
            require(reading != Reading::word_sum || (lookup && lookup->size() > 0), "No lookup.");
            new (self) Feature{column, reading, n_codes, {}};
            if (lookup) self->lookup.assign(lookup->data(), lookup->data() + lookup->size());
          },
          "column"_a, "reading"_a, "n_codes"_a, "lookup"_a.none());

  nb::class_<std::vector<Feature>>(module, "Features").def("__init__", make_features);

  nb::class_<HeldSource>(module, "Source")
      .def_static("of_matrix", of_matrix, "matrix"_a, "rows"_a.none())
      .def_static("of_columns", of_columns, "columns"_a, "rows"_a.none(),
                  "is_mostly_zero"_a = false)
      .def_static("of_sparse", of_sparse, "entries"_a, "entry_row"_a, "entry_start"_a, "n_rows"_a,
                  "rows"_a.none())
      .def("distinct", distinct)
      .def("sparse_bins", sparse_bins)
      .def("read", read_features, "features"_a, "n_threads"_a, "out"_a.noconvert(), WithoutGil());

  module.def("checksum", [](Array<const uint64_t> column, int64_t first_row, Key key) {
    return checksum(column.data(), column.size(), first_row, key);
  });
  module.def("child_key", [](Key parent, uint64_t index) { return child_key(parent, index); });
  module.def("child_keys", [](Key parent, Array<const int64_t> indices) {
    return tabulate(indices.size(), [&](size_t i) { return child_key(parent, indices.data()[i]); });
  });
  module.def("permutation", [](Key key, uint32_t size) {
    return tabulate(size, [order = Permutation(key, size)](size_t i) {
      return int64_t{order.at(static_cast<uint32_t>(i))};
    });
  });
}

}  // namespace woodlot
