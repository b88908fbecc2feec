#include "cpu/learner/group_search.hpp"

#include "cpu/runtime/simd.hpp"

namespace woodlot {
namespace {

// These limit the integers in one histogram, and in all those kept for subtraction together.
constexpr size_t kMostSize = 1 << 22, kMostKeptSize = 1 << 23;

// The nanoseconds that it takes to send a row to a child, and for one more thread to fetch it.
constexpr double kDivisionCost = 1.2, kRereadingCost = 4.0;

}  // namespace

void GroupSearch::start_tree() {
  const SumLayout& layout = work_.layout();
  const size_t size = work_.matrix->n_cells() * layout.width;
  if (size > size_ || size < size_ / 2) {
    storage_.clear();
    size_ = size;
  }
  most_kept_ = kMostKeptSize / std::max<size_t>(size, 1);
  free_.clear();
  for (Buffer<int64_t>& buffer : storage_) free_.push_back(buffer.data());
  kept_.clear();
  n_jobs_ = 0;

  // Workers must all choose alike, and their feature groups may differ.
  row_cost_ =
      work_.communicator->alone() ? work_.matrix->groups().row_cost() : work_.matrix->n_features();
  row_cost_ *= work_.stats->quantized                ? 0.55
               : layout.shape == SumShape::pair      ? 0.9
               : layout.shape == SumShape::one_class ? 1.3
                                                     : 0.5 + 0.15 * layout.width;
  fewest_rows_ = 1;
  while (fewest_rows_ < INT32_MAX && cost(0, 1) > rival_.cost(2 * fewest_rows_)) fewest_rows_ *= 2;
  if (size > kMostSize) fewest_rows_ = INT64_MAX;
}

double GroupSearch::cost(double n_summed, int n_searched) const {
  const double share = double(work_.features_offered()) / work_.matrix->n_features();
  const double per_cell = 0.3 * work_.layout().width + 0.7 * share * n_searched;
  const size_t n_joint = work_.communicator->alone() ? work_.matrix->groups().n_joint_cells() : 0;
  return n_summed * row_cost_ + 0.3 * double(n_joint) * work_.layout().width +
         double(work_.matrix->n_cells()) * per_cell;
}

int64_t* GroupSearch::take_histogram() {
  if (free_.empty()) return storage_.emplace_back(size_).data();
  int64_t* const histogram = free_.back();
  free_.pop_back();
  return histogram;
}

void GroupSearch::forget(int node) {
  if (kept_.empty() || work_.tree.count(node) < fewest_rows_) return;
  if (const auto entry = kept_.extract(node)) free_.push_back(entry.mapped());
}

bool GroupSearch::accept(std::span<const int> nodes) {
  const GrowingTree& tree = work_.tree;
  const int parent = tree[nodes[0]].parent;
  if (tree.count(std::max(parent, 0)) < fewest_rows_) return false;
  if (const auto entry = kept_.extract(parent)) {
    const int left = tree[parent].left, smaller = tree.smaller_child(parent);
    add_job(smaller, smaller == left ? left + 1 : left, entry.mapped(), nodes);
    return true;
  }
  if (n_jobs_ >= most_kept_) return false;
  double by_group = 0.0, rival = 0.0;
  for (int node : nodes) {
    // The root's histogram also halves the cost below it.
    by_group += cost(double(tree.count(node)) / (parent < 0 ? 2 : 1), 1);
    rival += rival_.cost(tree.count(node));
  }
  if (by_group >= rival) return false;
  for (int node : nodes) add_job(node, -1, nullptr, nodes);
  return true;
}

void GroupSearch::add_job(int summed, int derived, int64_t* parent_histogram,
                          std::span<const int> wanted) {
  if (jobs_.size() == n_jobs_) jobs_.emplace_back();
  Job& job = jobs_[n_jobs_++];
  job.summed.node = summed;
  job.summed.histogram = take_histogram();
  job.derived.node = derived;
  job.derived.histogram = parent_histogram;
  FeatureSampler& sampler = work_.scratch[0].sampler;
  for (Side* side : {&job.summed, &job.derived}) {
    side->wanted = std::ranges::find(wanted, side->node) != wanted.end();
    if (!side->wanted) continue;
    side->ranks.assign(work_.matrix->n_features(), -1);
    side->ceilings.assign(work_.matrix->n_features(), kNoScore);
    sampler.start(work_.tree, side->node, work_.matrix->n_features());
    for (int rank = 0; rank < sampler.quota(); ++rank) side->ranks[sampler.next()] = rank;
  }
}

double GroupSearch::cost_of(const Job& job) const {
  const GrowingTree& tree = work_.tree;
  const int node = job.summed.node, parent = tree[node].parent;
  return cost(double(tree.count(node)), 2) + (parent < 0 ? 0 : kDivisionCost * tree.count(parent));
}

void GroupSearch::plan(std::vector<int>& undivided) {
  tasks_.clear();
  unscanned_.clear();
  const auto jobs = std::span(jobs_).first(n_jobs_);
  double total = 0.0;
  for (Job& job : jobs) total += cost_of(job);
  n_threads_ = threads_for(total, work_.n_threads);
  for (Job& job : jobs) plan_job(job, total / n_threads_, undivided);
  // The short tasks come last, so that the threads end together.
  if (n_threads_ > 1) std::ranges::stable_sort(tasks_, std::greater(), &Task::cost);
}

// One thread does all of a job if it can. A job that is too much of a thread's `share` is cut into
// parts of its rows, into pieces of its features, or both.
void GroupSearch::plan_job(Job& job, double share, std::vector<int>& undivided) {
  const double job_cost = cost_of(job);
  size_t n_tasks = 1;
  if (job_cost > 0.9 * share)
    n_tasks = std::min<size_t>(n_threads_, std::ceil(2 * job_cost / share));
  const size_t n_parts = count_parts(job, n_tasks);
  const size_t n_pieces = std::min(n_tasks / n_parts, work_.matrix->groups().n_units());
  job.parts.assign(1, job.summed.histogram);
  while (job.parts.size() < n_parts) job.parts.push_back(take_histogram());
  if (needs_merging(job)) unscanned_.push_back(&job);
  start_splits(job, n_pieces);

  // Several pieces would each need the division, and so might a sibling that is not derived.
  const int parent = work_.tree[job.summed.node].parent;
  const bool divides = n_pieces == 1 && job.derived.node >= 0 && std::erase(undivided, parent) > 0;
  job.to_divide = divides ? parent : -1;
  for (size_t i = 0; i < n_parts * n_pieces; ++i) {
    tasks_.push_back(
        {job_cost / double(n_parts * n_pieces), &job, i % n_parts, i / n_parts, n_pieces});
  }
}

// Each part has a histogram to clear and to merge, and each piece has to read the rows again.
size_t GroupSearch::count_parts(const Job& job, size_t n_tasks) const {
  if (n_tasks == 1) return 1;
  const size_t n_groups = work_.matrix->groups().all().size();
  const auto waste = [&](size_t n_parts) {
    const size_t n_pieces = std::min(n_tasks / n_parts, work_.matrix->groups().n_units());
    const size_t n_rereadings = n_pieces - 1 - std::min(n_pieces - 1, n_groups / 2);
    return double(n_parts - 1) * 4 * cost(0, 0) +
           double(n_rereadings) * kRereadingCost * double(work_.tree.count(job.summed.node)) +
           cost_of(job) * (double(n_tasks) / double(n_parts * n_pieces) - 1);
  };
  size_t best = 1;
  for (size_t n = 2; n <= std::min<size_t>(n_tasks, work_.rows.n_shards()); ++n) {
    if (waste(n) < waste(best)) best = n;
  }
  return best;
}

bool GroupSearch::needs_merging(const Job& job) const {
  return job.parts.size() > 1 || !work_.communicator->alone();
}

void GroupSearch::start_splits(Job& job, size_t n_pieces) {
  job.splits.resize(2 * n_pieces);
  for (Split& split : job.splits) split.score = kNoScore;
}

void GroupSearch::search() {
  if (n_jobs_ == 0) return;
  checkpoint();
  parallel_for(tasks_.size(), n_threads_,
               [&](size_t task, int slot) { run(tasks_[task], work_.scratch[slot]); });
  if (!unscanned_.empty()) merge_and_scan();
  for (Job& job : std::span(jobs_).first(n_jobs_)) {
    free_.insert(free_.end(), job.parts.begin() + 1, job.parts.end());
    conclude(job, 0);
    conclude(job, 1);
  }
  n_jobs_ = 0;
}

// A feature group is scanned straight after it is summed, while it is in cache.
void GroupSearch::run(const Task& task, Scratch& scratch) {
  Job& job = *task.job;
  const size_t n_shards = work_.rows.n_shards(), n_parts = job.parts.size();
  const NodeShards rows{job.summed.node, n_shards * task.part / n_parts,
                        n_shards * (task.part + 1) / n_parts};
  if (job.to_divide >= 0) work_.divide(job.to_divide, rows.first_shard, rows.end_shard, scratch);
  const double byte_cost = row_cost_ / work_.matrix->groups().row_cost();
  const double n_rows = double(work_.tree.count(job.summed.node)) / double(n_parts);
  const double cell_cost = cost(0, n_parts == 1 ? 2 : 0) / double(work_.matrix->n_cells());
  const auto search_slice = [&](const GroupSlice& slice) {
    fill_slice(work_, slice, rows, scratch, job.parts[task.part]);
    if (!needs_merging(job)) scan(job, task.piece, slice.features, scratch);
  };
  work_.matrix->groups().for_each_slice(task.piece, task.n_pieces, cell_cost / (byte_cost * n_rows),
                                        search_slice);
}

// Merges and scans the histograms of the jobs that were cut by rows.
void GroupSearch::merge_and_scan() {
  const FeatureGroups& groups = work_.matrix->groups();
  const size_t n_jobs = unscanned_.size();
  const size_t n_pieces = std::min((n_threads_ + n_jobs - 1) / n_jobs, groups.n_units());
  for (Job* job : unscanned_) start_splits(*job, n_pieces);
  const auto for_each_piece = [&](auto step) {
    parallel_for(n_jobs * n_pieces, n_threads_, [&](size_t task, int slot) {
      groups.for_each_slice(task % n_pieces, n_pieces, 1.0, [&](const GroupSlice& slice) {
        step(*unscanned_[task / n_pieces], task % n_pieces, slice.features, work_.scratch[slot]);
      });
    });
  };
  if (!work_.communicator->alone()) {
    for_each_piece([&](Job& job, size_t, auto features, Scratch&) { merge(job, features); });
    sum_over_workers();
  }
  for_each_piece([&](Job& job, size_t piece, auto features, Scratch& scratch) {
    if (work_.communicator->alone()) merge(job, features);
    scan(job, piece, features, scratch);
  });
}

void GroupSearch::merge(Job& job, std::span<const int> features) {
  const size_t width = work_.layout().width;
  vectorised([&] {
    for (int feature : features) {
      const size_t start = work_.matrix->first_cell(feature) * width;
      const size_t n = work_.matrix->binnings()[feature].n_bins * width;
      int64_t* const to = job.parts[0] + start;
      for (const int64_t* part : std::span(job.parts).subspan(1)) {
        std::transform(to, to + n, part + start, to, std::plus());
      }
    }
  });
}

void GroupSearch::sum_over_workers() {
  const size_t size = work_.matrix->n_cells() * work_.layout().width;
  std::vector<int64_t> all;
  all.reserve(n_jobs_ * size);
  for (size_t job = 0; job < n_jobs_; ++job) {
    all.insert(all.end(), jobs_[job].parts[0], jobs_[job].parts[0] + size);
  }
  work_.communicator->sum(all);
  for (size_t job = 0; job < n_jobs_; ++job)
    std::copy_n(&all[job * size], size, jobs_[job].parts[0]);
}

// Returns where a histogram has the weight and count of the feature's default bin.
size_t GroupSearch::default_count(int feature) const {
  const size_t cell =
      work_.matrix->first_cell(feature) + work_.matrix->groups().default_bin(feature).bin;
  return cell * work_.layout().width + work_.layout().n_values;
}

// With too few rows outside its default bin to fill a leaf, a feature cannot split a node, nor any
// below it. Only that bin's count is then kept up to date.
bool GroupSearch::is_spent(int node, int64_t in_default) const {
  const int64_t outside = work_.tree.count(node) - work_.layout().count(in_default);
  return outside < work_.tree.settings().min_rows_leaf;
}

void GroupSearch::scan(Job& job, size_t piece, std::span<const int> features, Scratch& scratch) {
  const BinMatrix& matrix = *work_.matrix;
  const size_t width = work_.layout().width;
  for (int side_index : {0, 1}) {
    Side& side = side_index == 0 ? job.summed : job.derived;
    Split& best = job.splits[2 * piece + side_index];
    if (!side.wanted) continue;
    scratch.search.start_node(work_.tree, side.node);
    vectorised([&] {
      for (int feature : features) {
        const Binning& binning = matrix.binnings()[feature];
        const size_t start = matrix.first_cell(feature) * width;
        int64_t* const cells = side.histogram + start;
        const int64_t* const sibling = job.summed.histogram + start;
        const size_t default_bin = default_count(feature) - start;
        const int64_t in_default =
            cells[default_bin] - (side_index == 1 ? sibling[default_bin] : 0);
        if (is_spent(side.node, in_default)) {
          cells[default_bin] = in_default;
          continue;
        }
        if (side_index == 1) {
          std::transform(cells, cells + binning.n_bins * width, sibling, cells, std::minus());
        }
        if (side.ranks[feature] < 0) continue;
        if (binning.categorical) {
          side.ceilings[feature] = scratch.search.ceiling_of_sets(binning, cells);
          if (side.ceilings[feature] != kNoScore) continue;
        }
        scratch.search.consider({feature, side.ranks[feature], binning}, cells, best);
      }
    });
  }
}

// A feature of many categories is sorted only if it may beat the best of all the others.
void GroupSearch::search_put_off(const Side& side, Split& best) {
  SplitSearch& search = work_.scratch[0].search;
  for (int feature = 0; feature < work_.matrix->n_features(); ++feature) {
    if (side.ceilings[feature] == kNoScore || side.ceilings[feature] < best.score) continue;
    search.start_node(work_.tree, side.node);
    search.consider({feature, side.ranks[feature], work_.matrix->binnings()[feature]},
                    side.histogram + work_.matrix->first_cell(feature) * work_.layout().width,
                    best);
  }
}

// Proposes the side's split, and keeps its histogram if its children will be cheaper for it.
void GroupSearch::conclude(Job& job, int side_index) {
  const Side& side = side_index == 0 ? job.summed : job.derived;
  GrowingTree& tree = work_.tree;
  if (side.wanted) {
    Split& best = job.splits[side_index];
    for (size_t i = side_index + 2; i < job.splits.size(); i += 2)
      best.take_if_better(job.splits[i]);
    search_put_off(side, best);
    if (!best.found()) {
      Scratch& scratch = work_.scratch[0];
      FeatureSampler& sampler = scratch.sampler;
      sampler.start(tree, side.node, work_.matrix->n_features());
      scratch.search.start_node(tree, side.node);
      while (sampler.drawn() < sampler.size() && !best.found()) {
        const int rank = sampler.drawn(), feature = sampler.next();
        if (rank < sampler.quota()) continue;
        if (is_spent(side.node, side.histogram[default_count(feature)])) continue;
        scratch.search.consider(
            {feature, rank, work_.matrix->binnings()[feature]},
            side.histogram + work_.matrix->first_cell(feature) * work_.layout().width, best);
      }
    }
    tree.propose(side.node, best);
    if (const int left = tree[side.node].left; left >= 0 && kept_.size() < most_kept_) {
      double rival = 0.0;
      for (int child : {left, left + 1}) {
        if (tree.may_split(child)) rival += rival_.cost(tree.count(child));
      }
      const auto n_summed = double(tree.count(tree.smaller_child(side.node)));
      if (tree.count(side.node) >= fewest_rows_ && cost(n_summed, 2) < rival) {
        kept_[side.node] = side.histogram;
        return;
      }
    }
  }
  if (side.histogram != nullptr) free_.push_back(side.histogram);
}

}  // namespace woodlot
