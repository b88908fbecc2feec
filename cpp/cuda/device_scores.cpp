#include "cuda/device_scores.hpp"

#include "cuda/device_leaves.hpp"

namespace woodlot::cuda {
namespace {

DeviceArray<double> send_targets(const Target& target, Stream& stream) {
  const size_t size = target.n_rows * target.n_targets;
  if (target.n_classes == 0) return stream.copy_of(target.numbers, size);
  return stream.copy_of(std::vector<double>(target.labels, target.labels + size).data(), size);
}

class DeviceErrors final : public TrainingErrors {
 public:
  DeviceErrors(Stream& stream, const FoldRows& fold) : stream_(stream), fold_(fold) {}

  double absolute_error_quantile(double alpha) const override {
    const LeafRows rows{fold_.n_rows, 1, nullptr, {.roles = fold_.roles}, fold_.weights};
    return quantiles_by_leaf(stream_, rows, {fold_.y, fold_.scores}, true, alpha)[0];
  }

 private:
  Stream& stream_;
  const FoldRows& fold_;
};

}  // namespace

DeviceScores::DeviceScores(Device& device, const Dataset& data, const Objective& objective,
                           bool custom_gradients)
    : device_(device),
      stream_(device.stream()),
      objective_(objective),
      custom_gradients_(custom_gradients),
      n_rows_(data.n_rows()),
      n_outputs_(objective.n_outputs({data.target.n_classes, data.target.n_targets})),
      n_targets_(data.target.n_targets),
      y_(send_targets(data.target, stream_)),
      weight_values_(stream_.copy_of(data.weights, n_rows_)),
      parameters_(stream_.copy_of(objective.parameters->data(), objective.parameters->size())),
      weights_(weight_values_.get(), SampleWeights(data).largest(), n_rows_) {}

void DeviceScores::add_fold(const Role* host_roles) {
  const size_t size = n_rows_ * n_outputs_;
  const auto roles = stream_.copy_of(host_roles, n_rows_);
  const auto scores = stream_.allocate<double>(size);
  const auto gradients = stream_.allocate<float>(2 * size);
  stream_.clear(gradients.get(), 2 * size * sizeof(float));
  const FoldRows rows{Row(n_rows_), n_outputs_,      n_targets_,
                      y_.get(),     weights_,        roles.get(),
                      scores.get(), gradients.get(), objective_.damping(n_outputs_)};
  const FoldMeasures measures(objective_, n_outputs_, custom_gradients_, weights_.largest(),
                              n_rows_);
  folds_.push_back({rows, measures, objective_.loss, roles, scores, gradients});
}

void DeviceScores::set(const std::vector<WeightedScores>& terms) {
  for (size_t fold = 0; fold < folds_.size(); ++fold) {
    const FoldRows& rows = folds_[fold].rows;
    stream_.clear(rows.scores, n_rows_ * n_outputs_ * sizeof(double));
    for (const WeightedScores& term : terms) {
      const std::span<const double> given = term.by_fold[fold];
      double* const copy = device_.scratch<double>(given.size());
      stream_.upload(copy, given.data(), given.size_bytes());
      const size_t stride = std::ssize(given) == n_outputs_ ? 0 : n_outputs_;
      stream_.launch(grid_over<AddScores>(n_rows_), AddScores{rows, copy, stride, term.weight});
    }
  }
}

void DeviceScores::update() {
  if (custom_gradients_ && std::holds_alternative<NoLoss>(objective_.loss)) return stream_.finish();
  for (Fold& fold : folds_) {
    const auto prepare = [&]<class T>(T& loss) {
      if constexpr (PreparedLoss<T>) loss.prepare(DeviceErrors(stream_, fold.rows));
    };
    if (!custom_gradients_) std::visit(prepare, fold.loss);
  }
  const size_t size = Tally::size(n_outputs_);
  for (bool has_right_scales = false; !has_right_scales;) {
    const std::vector<int64_t> tallies = evaluate();
    has_right_scales = true;
    for (size_t i = 0; i < folds_.size(); ++i) {
      has_right_scales &= folds_[i].measures.note_losses({&tallies[i * size], size});
    }
  }
}

// Returns each fold model's tally.
std::vector<int64_t> DeviceScores::evaluate() {
  const size_t size = Tally::size(n_outputs_);
  int64_t* const tallies = stream_.zeros<int64_t>(folds_.size() * size);
  std::vector<Evaluate::Task> tasks;
  for (const Fold& fold : folds_) tasks.push_back(task_of(fold, tallies + tasks.size() * size));
  const Evaluate::Task* const staged = stream_.stage(tasks);
  const Grid grid = grid_over<Evaluate>(n_rows_, tasks.size());
  double* const scratch =
      device_.scratch<double>(grid.x * grid.y * Evaluate::kThreads * n_outputs_);
  stream_.launch(grid, Evaluate{staged, !custom_gradients_, nullptr, scratch});
  if (!custom_gradients_) {
    const size_t n_blocks = grid_over<MeasureGradients>(n_rows_, tasks.size() * n_outputs_).x;
    stream_.launch({n_blocks, tasks.size(), size_t(n_outputs_)}, MeasureGradients{staged});
  }
  return stream_.fetch(tallies, folds_.size() * size);
}

Evaluate::Task DeviceScores::task_of(const Fold& fold, int64_t* tally) const {
  LossBytes bytes{static_cast<int>(fold.loss.index()), {}};
  const auto copy = [&]<class T>(T loss) {
    if constexpr (std::is_same_v<typename T::Parameters, ByOutput>) {
      loss = T({parameters_.get(), static_cast<int>(objective_.parameters->size())});
    }
    static_assert(sizeof loss <= sizeof bytes.bytes);
    std::memcpy(bytes.bytes, &loss, sizeof loss);
  };
  std::visit(copy, fold.loss);
  return {fold.rows, bytes, fold.measures.loss_scale(), tally};
}

void DeviceScores::set_gradients(size_t index, const double* gradients, const double* hessians) {
  Fold& fold = folds_.at(index);
  const size_t size = n_rows_ * n_outputs_;
  double* const copies = device_.scratch<double>(2 * size);
  stream_.upload(copies, gradients, size * sizeof(double));
  stream_.upload(copies + size, hessians, size * sizeof(double));
  stream_.launch(grid_over<SetGradients>(n_rows_), SetGradients{fold.rows, copies, copies + size});
  int64_t* const tally = stream_.zeros<int64_t>(Tally::size(n_outputs_));
  stream_.launch({grid_over<MeasureGradients>(n_rows_, n_outputs_).x, 1, size_t(n_outputs_)},
                 MeasureGradients{stream_.stage(std::array{task_of(fold, tally)})});
  fold.measures.note_custom_gradients(stream_.fetch(tally, Tally::size(n_outputs_)));
}

DeviceScores::LossTotals DeviceScores::sum_losses(size_t index, Role role,
                                                  const RowSample& left_out,
                                                  const double* weights) {
  const Fold& fold = folds_.at(index);
  const Grid grid = grid_over<Evaluate>(n_rows_);
  double* const losses =
      device_.scratch<double>(n_rows_ + grid.x * Evaluate::kThreads * n_outputs_);
  const std::array tasks{task_of(fold, stream_.zeros<int64_t>(Tally::size(n_outputs_)))};
  stream_.launch(grid, Evaluate{stream_.stage(tasks), false, losses, losses + n_rows_});

  const auto add_up = [&](ExactSum weight_sum, ExactSum loss_sum) {
    SumLosses::Total* const totals = stream_.zeros<SumLosses::Total>(2);
    stream_.launch(grid_over<SumLosses>(n_rows_),
                   SumLosses{fold.rows, role, left_out, weights, losses, weight_sum, loss_sum,
                             totals, totals + 1});
    return stream_.fetch(totals, 2);
  };
  const auto sizes = add_up({0.0, 1}, {0.0, 1});
  const ExactSum weight_sum(std::bit_cast<double>(sizes[0].largest), n_rows_);
  const ExactSum loss_sum(std::bit_cast<double>(sizes[1].largest), n_rows_);
  const auto totals = add_up(weight_sum, loss_sum);
  return {weight_sum.value(totals[0].sum), loss_sum.value(totals[1].sum)};
}

void DeviceScores::copy_scores_at(size_t fold, std::span<const int64_t> rows, double* out) {
  const size_t size = rows.size() * n_outputs_;
  double* const scores = device_.scratch<double>(size + rows.size());
  auto* const places = reinterpret_cast<int64_t*>(scores + size);
  stream_.upload(places, rows.data(), rows.size_bytes());
  stream_.launch(grid_over<GatherScores>(size),
                 GatherScores{folds_.at(fold).rows, places, rows.size(), scores});
  stream_.fetch_bytes(out, scores, size * sizeof(double));
}

}  // namespace woodlot::cuda
