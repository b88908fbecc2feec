// Trains and predicts with each family on the core alone, and prints a digest of each result.
// .ci/platforms compares what builds for different machines print.
//
// Usage: digest THREADS
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "common/random.hpp"
#include "cpu/ensemble/adaboost_state.hpp"
#include "cpu/ensemble/cpu_boosting.hpp"
#include "cpu/ensemble/forest_state.hpp"
#include "cpu/predict/link.hpp"
#include "cpu/predict/predictor.hpp"
#include "cpu/runtime/simd.hpp"
#include "objective/lambda_rank.hpp"

namespace woodlot::digest {

// With this many rows, threads share a node, and some buffers come straight from the system.
constexpr size_t kRows = 70'000;
constexpr int kColumns = 6, kCategories = 40, kClasses = 4;

struct Digest {
  Key key = 0;

  template <class... Values>
  void add(const std::vector<Values>&... arrays) {
    const auto add_bytes = [&](std::span<const std::byte> bytes) {
      for (std::byte byte : bytes) key = child_key(key, static_cast<uint64_t>(byte));
    };
    (add_bytes(std::as_bytes(std::span(arrays))), ...);
  }
};

// Column 0 is a category, column 1 has missing values, and column 2 is mostly zero.
struct Table {
  explicit Table(int n_threads) : n_threads(n_threads) {
    Key draws = 0;
    const auto uniform = [&] { return double(child_key(1, draws++) >> 11) * 0x1p-53; };
    for (size_t row = 0; row < kRows; ++row) {
      double x[kColumns];
      for (double& value : x) value = uniform();
      x[0] = std::floor(x[0] * kCategories);
      x[2] = x[2] < 0.95 ? 0.0 : x[2];
      const double y = 0.1 + int(x[0]) % 3 * 0.5 + x[1] * x[3] + x[2] + uniform();
      if (row % 7 == 0) x[1] = kNan;
      values.insert(values.end(), x, x + kColumns);
      numbers.push_back(y);
      pairs.insert(pairs.end(), {y, x[4]});
      flags.insert(flags.end(), {double(y > 1.4), double(x[4] > x[5])});
      two_classes.push_back(y > 1.4);
      classes.push_back(std::min(int(y * 1.5), kClasses - 1));
      weights.push_back(row % 2 ? 0.7 : 1.3);
    }
    source.n_rows = kRows;
    source.n_columns = kColumns;
    source.matrix = {reinterpret_cast<const char*>(values.data()), 8 * kColumns, double{}};
    source.column_stride = 8;

    std::vector<Binning> binnings{Binning::of_categories(kCategories)};
    features.push_back({0, Reading::category, kCategories, {}});
    for (int column = 1; column < kColumns; ++column) {
      features.push_back({column, Reading::value, 0, {}});
      std::vector<double> sorted(5000);
      source.read(features.back(), 0, sorted.size(), sorted.data());
      std::erase_if(sorted, [](double x) { return x != x; });
      std::ranges::sort(sorted);
      const auto edges =
          std::make_shared<std::vector<double>>(quantile_edges(sorted, column == 3 ? 1000 : 255));
      binnings.push_back(
          Binning::of_numbers({edges, edges->data()}, int(edges->size()), false, false));
    }
    matrix.emplace(binnings, kRows, nullptr, std::nullopt);
    matrix->fill(source, features, 0, n_threads);
    matrix->arrange(n_threads);
  }

  Dataset with(Target target, bool weighted) const {
    Communicator alone;
    alone.total_rows = kRows;
    return {target, weighted ? weights.data() : nullptr, alone, n_threads};
  }

  int n_threads;
  std::vector<double> values, numbers, pairs, flags, weights;
  std::vector<int32_t> two_classes, classes;
  Source source;
  std::vector<Feature> features;
  std::optional<BinMatrix> matrix;
};

// Adds the tree's values to the scores of the table's first rows.
void predict(const Table& table, const Tree& tree, int n_outputs, std::vector<double>& scores) {
  const int64_t split_start[] = {0, tree.n_splits()};
  const double weight = 0.3;
  PackedTrees packed;
  packed.n_trees = 1;
  packed.width = tree.width;
  packed.split_start = split_start;
  packed.output = &tree.output;
  packed.weight = &weight;
  packed.feature = tree.feature.data();
  packed.children = tree.children.data();
  packed.threshold = tree.threshold.data();
  packed.missing_left = tree.missing_left.data();
  packed.value_row = tree.value_row.data();
  packed.cover = tree.cover.data();
  packed.values = tree.values.data();
  packed.set_start = tree.set_start.data();
  packed.set_categories = tree.set_categories.data();
  Source rows = table.source;
  rows.n_rows = scores.size() / n_outputs;
  const Predictor predictor(packed, table.features, std::vector<double>(n_outputs));
  predictor.add(rows, {0, 1, table.n_threads}, false, nullptr, scores.data());
}

void report(const char* name, const Table& table, const std::vector<Tree>& trees, int n_outputs) {
  constexpr size_t kPredicted = 5000;
  Digest model, predictions;
  int n_splits = 0;
  std::vector<double> few(3 * n_outputs), many(kPredicted * n_outputs), linked(many.size());
  for (const Tree& tree : trees) {
    model.add(tree.feature, tree.children, tree.threshold, tree.missing_left, tree.gain_share,
              tree.value_row, tree.cover, tree.values, tree.set_start, tree.set_categories);
    n_splits += tree.n_splits();
    predict(table, tree, n_outputs, few);
    predict(table, tree, n_outputs, many);
  }
  const Link link = n_outputs > 1 ? Link::softmax : Link::sigmoid;
  apply_link(link, 1.0, many.data(), kPredicted, n_outputs, table.n_threads, linked.data());
  predictions.add(few, many, linked);
  std::printf("%-32s %6d splits  model %016llx  predictions %016llx\n", name, n_splits,
              static_cast<unsigned long long>(model.key),
              static_cast<unsigned long long>(predictions.key));
  if (n_splits == 0) throw std::logic_error("Nothing was learnt, so the digest shows nothing.");
}

TreeSettings tree_of(Criterion criterion, int64_t max_leaves) {
  TreeSettings tree;
  tree.criterion = criterion;
  tree.max_leaves = max_leaves;
  return tree;
}

void forest(const char* name, const Table& table, const Dataset& data, Criterion criterion,
            bool random_thresholds = false) {
  TreeSettings tree = tree_of(criterion, 0);
  tree.random_thresholds = random_thresholds;
  tree.max_features = 3;
  BootstrapSettings draws;
  draws.n_draws = kRows / 4;
  const Bootstrap bootstrap(data, draws, 2);
  ForestState state(*table.matrix, data, tree, {}, 3);
  const BootstrapSample samples[] = {{&bootstrap, 0}, {&bootstrap, 1}};
  report(name, table, state.grow(samples), std::max(1, data.target.n_classes));
}

void isolation_forest(const Table& table, const Dataset& data) {
  TreeSettings tree = tree_of(Criterion::squared_error, 0);
  tree.max_depth = 8;
  tree.max_features = 1;
  tree.random_thresholds = tree.cuts_by_value = true;
  const Bootstrap bootstrap(data, {.n_draws = 256, .draws = Draws::distinct}, 2);
  ForestState state(*table.matrix, data, tree, {.question = Question::anomaly}, 3);
  const BootstrapSample samples[] = {{&bootstrap, 0}, {&bootstrap, 1}};
  report("isolation forest", table, state.grow(samples), 1);
}

void causal_forest(const Table& table) {
  const Dataset terms = table.with({kRows, 0, nullptr, table.pairs.data(), 2}, false);
  TreeSettings tree = tree_of(Criterion::newton, 0);
  tree.min_rows_leaf = 50;
  const BootstrapSettings draws{
      .n_draws = kRows / 3, .draws = Draws::distinct, .trees_per_half = 2};
  const Bootstrap bootstrap(terms, draws, 2);
  const ForestSettings settings{.question = Question::effect, .prior_weight = 1.0};
  ForestState state(*table.matrix, terms, tree, settings, 3);
  const BootstrapSample samples[] = {{&bootstrap, 0}, {&bootstrap, 1}};
  report("causal forest", table, state.grow(samples), 1);
}

void adaboost(const char* name, const Table& table, const Dataset& data, Criterion criterion) {
  AdaBoostSettings settings;
  settings.resample = data.target.n_classes == 0;
  AdaBoostState state(*table.matrix, data, tree_of(criterion, 6), settings, 4);
  std::vector<Tree> trees;
  for (int round = 0; round < 3; ++round) {
    trees.push_back(state.grow(round));
    state.reweight(logarithm((1 - state.error()) / state.error()));
  }
  report(name, table, trees, std::max(1, data.target.n_classes));
}

// `before_round` sets the gradients, for an objective that has none of its own.
void boost(const char* name, const Table& table, const Dataset& data, const char* loss,
           const std::vector<double>& parameters, BoostingSettings settings = {},
           const std::function<void(BoostingBackend&)>& before_round = {}) {
  TreeSettings tree = tree_of(Criterion::newton, 20);
  tree.l2 = 1.0;
  tree.cautious_sets = true;
  const auto backend = cpu_boosting(data, tree, Objective(loss, parameters), settings);
  BoostingBackend& state = *backend;
  const std::vector<double> start(state.n_outputs(), 0.5);
  state.add_fold(*table.matrix, nullptr, 5);
  state.set_scores({{1.0, {start}}});
  std::vector<Tree> trees;
  for (int round = 0; round < 2; ++round) {
    if (before_round) before_round(state);
    state.grow(round);
    state.add_trees(0.3);
    state.run({});
    const std::vector<Tree> grown = state.take_round();
    trees.insert(trees.end(), grown.begin(), grown.end());
  }
  report(name, table, trees, static_cast<int>(state.n_outputs()));
}

void rank(const Table& table, const Dataset& data) {
  constexpr size_t kQuery = 20;
  std::vector<int64_t> rows(kRows), starts{0};
  std::iota(rows.begin(), rows.end(), 0);
  for (size_t end = kQuery; end <= kRows; end += kQuery) {
    std::ranges::sort(std::span(rows).subspan(end - kQuery, kQuery), {},
                      [&](int64_t row) { return table.numbers[row]; });
    starts.push_back(static_cast<int64_t>(end));
  }
  const LambdaRank queries(rows, starts, table.numbers, 10, 10);
  BoostingSettings settings;
  settings.custom_gradients = true;
  boost("boosting, ranking", table, data, "none", {}, settings, [&](BoostingBackend& state) {
    std::vector<double> scores(kRows), gradients(kRows), hessians(kRows);
    state.copy_scores(0, scores.data());
    LambdaRank::Scratch scratch;
    vectorised([&] {
      for (size_t query = 0; query < queries.n_queries(); ++query) {
        queries.evaluate(query, scores.data(), true, scratch, gradients.data(), hessians.data());
      }
    });
    state.set_gradients(0, gradients.data(), hessians.data());
  });
}

void bagging_and_adaboost(const Table& table) {
  const Dataset numbers = table.with({kRows, 0, nullptr, table.numbers.data()}, true);
  const Dataset two = table.with({kRows, 2, table.two_classes.data()}, false);
  const Dataset several = table.with({kRows, kClasses, table.classes.data()}, false);
  forest("forest, squared error", table, numbers, Criterion::squared_error);
  forest("forest, gini", table, two, Criterion::gini);
  forest("forest, entropy", table, several, Criterion::entropy);
  forest("extra trees", table, numbers, Criterion::squared_error, true);
  isolation_forest(table, numbers);
  causal_forest(table);
  adaboost("adaboost, classes", table, several, Criterion::gini);
  adaboost("adaboost, numbers", table, numbers, Criterion::squared_error);
}

void boosting(const Table& table) {
  const Dataset numbers = table.with({kRows, 0, nullptr, table.numbers.data()}, false);
  const Dataset two = table.with({kRows, 2, table.two_classes.data()}, true);
  const Dataset several = table.with({kRows, kClasses, table.classes.data()}, false);
  const Dataset pairs = table.with({kRows, 0, nullptr, table.pairs.data(), 2}, false);
  const Dataset flags = table.with({kRows, 0, nullptr, table.flags.data(), 2}, false);
  BoostingSettings sampled, by_gradient, vectors;
  sampled.subsample = by_gradient.subsample = 0.7;
  by_gradient.gradient_sampling = true;
  vectors.vector_leaves = true;
  boost("boosting, squared error", table, numbers, "squared_error", {}, sampled);
  boost("boosting, absolute error", table, numbers, "absolute_error", {});
  boost("boosting, huber", table, numbers, "huber", {0.9, 1.0});
  boost("boosting, poisson", table, numbers, "poisson", {1.0});
  boost("boosting, gamma", table, numbers, "gamma", {});
  boost("boosting, tweedie", table, numbers, "tweedie", {1.5, 1.0});
  boost("boosting, quantiles", table, numbers, "multi_quantile", {0.1, 0.9});
  boost("boosting, two classes", table, two, "binary_log_loss", {});
  boost("boosting, gradient sampling", table, two, "binary_log_loss", {}, by_gradient);
  boost("boosting, several classes", table, several, "multiclass_log_loss", {}, vectors);
  boost("boosting, several targets", table, pairs, "multi_squared_error", {1.0, 1.0}, vectors);
  boost("boosting, several labels", table, flags, "multi_label_log_loss", {});
  rank(table, numbers);
}

}  // namespace woodlot::digest

int main(int argc, char** argv) {
  using namespace woodlot;
  choose_simd();
  const digest::Table table(argc > 1 ? std::atoi(argv[1]) : 1);
  // This caller's workers must end with it, and the main thread's with the process.
  std::thread(digest::bagging_and_adaboost, std::cref(table)).join();
  digest::boosting(table);
}
