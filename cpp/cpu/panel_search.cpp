#include "cpu/panel_search.hpp"

#include "cpu/histogram.hpp"
#include "cpu/simd.hpp"

namespace woodlot {
namespace {

// In integers: the largest histogram, and all those kept for subtraction together.
constexpr size_t kMostSize = 1 << 22, kMostKeptSize = 1 << 23;

}  // namespace

void PanelSearch::start_tree() {
  const Layout& layout = work_.layout();
  const size_t size = work_.table->n_cells() * layout.width;
  if (size > size_ || size < size_ / 2) {
    storage_.clear();
    size_ = size;
  }
  most_kept_ = kMostKeptSize / std::max<size_t>(size, 1);
  free_.clear();
  for (Buffer<int64_t>& buffer : storage_) free_.push_back(buffer.data());
  kept_.clear();
  n_jobs_ = 0;

  // Workers must all choose alike, and their panels may differ.
  row_cost_ = work_.peers->alone() ? work_.table->row_cost() : work_.table->n_features();
  row_cost_ *= work_.contributions->narrow        ? 0.55
               : layout.shape == Shape::pair      ? 0.9
               : layout.shape == Shape::one_class ? 1.3
                                                  : 0.5 + 0.15 * layout.width;
  fewest_rows_ = 1;
  while (fewest_rows_ < INT32_MAX && cost(0, 1) > rival_.cost(2 * fewest_rows_)) fewest_rows_ *= 2;
  if (size > kMostSize) fewest_rows_ = INT64_MAX;
}

double PanelSearch::cost(double n_summed, int n_searched) const {
  const double share = double(work_.features_offered()) / work_.table->n_features();
  const double per_cell = 0.3 * work_.layout().width + 0.7 * share * n_searched;
  return n_summed * row_cost_ + double(work_.table->n_cells()) * per_cell;
}

int64_t* PanelSearch::take_histogram() {
  if (free_.empty()) return storage_.emplace_back(size_).data();
  int64_t* const histogram = free_.back();
  free_.pop_back();
  return histogram;
}

void PanelSearch::forget(int node) {
  if (kept_.empty() || work_.sapling.count(node) < fewest_rows_) return;
  if (const auto entry = kept_.extract(node)) free_.push_back(entry.mapped());
}

bool PanelSearch::accept(std::span<const int> nodes) {
  const Sapling& sapling = work_.sapling;
  const int parent = sapling[nodes[0]].parent;
  if (sapling.count(std::max(parent, 0)) < fewest_rows_) return false;
  if (const auto entry = kept_.extract(parent)) {
    const int left = sapling[parent].left;
    const int right_is_smaller = sapling.count(left + 1) < sapling.count(left);
    add_job(left + right_is_smaller, left + 1 - right_is_smaller, entry.mapped(), nodes);
    return true;
  }
  if (n_jobs_ >= most_kept_) return false;
  double own = 0.0, rival = 0.0;
  for (int node : nodes) {
    // The root's histogram also halves the work below it.
    own += cost(double(sapling.count(node)) / (parent < 0 ? 2 : 1), 1);
    rival += rival_.cost(sapling.count(node));
  }
  if (own >= rival) return false;
  for (int node : nodes) add_job(node, -1, nullptr, nodes);
  return true;
}

void PanelSearch::add_job(int summed, int derived, int64_t* parent_histogram,
                          std::span<const int> wanted) {
  if (jobs_.size() == n_jobs_) jobs_.emplace_back();
  Job& job = jobs_[n_jobs_++];
  job.summed.node = summed;
  job.summed.histogram = take_histogram();
  job.derived.node = derived;
  job.derived.histogram = parent_histogram;
  FeatureDraw& draw = work_.scratch[0].draw;
  for (Side* side : {&job.summed, &job.derived}) {
    side->wanted = std::ranges::find(wanted, side->node) != wanted.end();
    if (!side->wanted) continue;
    side->ranks.assign(work_.table->n_features(), -1);
    draw.start(work_.sapling, side->node, work_.table->n_features());
    for (int rank = 0; rank < draw.quota(); ++rank) side->ranks[draw.next()] = rank;
  }
}

void PanelSearch::search() {
  if (n_jobs_ == 0) return;
  checkpoint();
  const auto jobs = std::span(jobs_).first(n_jobs_);
  double total = 0.0;
  for (Job& job : jobs) total += cost(double(work_.rows.count(job.summed.node)), 2);
  const int n_threads = threads_for(total, work_.n_threads);

  // A job is cut into parts by rows if it is more than a thread's share, and worth the merging.
  const double share = total / n_threads, n_panels = double(work_.table->panels().size());
  bool whole = work_.peers->alone();
  for (Job& job : jobs) {
    const double work = double(work_.rows.count(job.summed.node)) * row_cost_;
    const double n_parts = std::min(std::ceil(work / share), work / cost(0, 0));
    job.parts.assign(1, job.summed.histogram);
    if (n_panels >= 2 * n_threads) continue;
    while (double(job.parts.size() + 1) <= std::min<double>(n_parts, work_.rows.n_shards())) {
      job.parts.push_back(take_histogram());
      whole = false;
    }
  }
  if (whole && n_panels * double(n_jobs_) >= n_threads) {
    search_by_panel(n_threads);
  } else {
    search_by_part(n_threads);
  }
  for (Job& job : jobs) {
    free_.insert(free_.end(), job.parts.begin() + 1, job.parts.end());
    conclude(job, 0);
    conclude(job, 1);
  }
  n_jobs_ = 0;
}

// A panel is scanned straight after it is summed, while it is in cache.
void PanelSearch::search_by_panel(int n_threads) {
  const auto panels = work_.table->panels();
  for (size_t job = 0; job < n_jobs_; ++job) jobs_[job].splits.resize(2 * panels.size());
  parallel_for(n_jobs_ * panels.size(), n_threads, [&](size_t task, int slot) {
    Job& job = jobs_[task / panels.size()];
    const size_t index = task % panels.size();
    fill(job, 0, panels[index], work_.scratch[slot]);
    scan(job, index, panels[index].first_feature, panels[index].end_feature, work_.scratch[slot]);
  });
}

void PanelSearch::search_by_part(int n_threads) {
  const auto panels = work_.table->panels();
  const int64_t n_features = work_.table->n_features();
  const size_t n_ranges = std::min<size_t>((n_threads + n_jobs_ - 1) / n_jobs_, n_features);
  tasks_.clear();
  for (size_t job = 0; job < n_jobs_; ++job) {
    jobs_[job].splits.resize(2 * n_ranges);
    for (size_t i = 0; i < jobs_[job].parts.size() * panels.size(); ++i) tasks_.push_back({job, i});
  }
  parallel_for(tasks_.size(), n_threads, [&](size_t task, int slot) {
    Job& job = jobs_[tasks_[task].job];
    const size_t index = tasks_[task].index;
    fill(job, index % job.parts.size(), panels[index / job.parts.size()], work_.scratch[slot]);
  });

  const auto for_each_range = [&](auto step) {
    parallel_for(n_jobs_ * n_ranges, n_threads, [&](size_t task, int slot) {
      const auto range = static_cast<int64_t>(task % n_ranges);
      step(jobs_[task / n_ranges], range, static_cast<int>(n_features * range / n_ranges),
           static_cast<int>(n_features * (range + 1) / n_ranges), work_.scratch[slot]);
    });
  };
  if (!work_.peers->alone()) {
    for_each_range([&](Job& job, size_t, int first, int end, Scratch&) { merge(job, first, end); });
    sum_with_peers();
  }
  for_each_range([&](Job& job, size_t range, int first, int end, Scratch& scratch) {
    if (work_.peers->alone()) merge(job, first, end);
    scan(job, range, first, end, scratch);
  });
}

void PanelSearch::fill(Job& job, size_t part, const Panel& panel, Scratch& scratch) {
  const size_t n_shards = work_.rows.n_shards(), n_parts = job.parts.size();
  const Part rows{job.summed.node, n_shards * part / n_parts, n_shards * (part + 1) / n_parts};
  fill_panel(work_, panel, rows, scratch, job.parts[part]);
}

void PanelSearch::merge(Job& job, int first, int end) {
  const size_t width = work_.layout().width;
  const size_t start = work_.table->first_cell(first) * width;
  const size_t n = work_.table->first_cell(end) * width - start;
  for (size_t part = 1; part < job.parts.size(); ++part) {
    vectorised([n, to = job.parts[0] + start, from = job.parts[part] + start] {
      std::transform(to, to + n, from, to, std::plus());
    });
  }
}

void PanelSearch::sum_with_peers() {
  const size_t size = work_.table->n_cells() * work_.layout().width;
  std::vector<int64_t> all;
  all.reserve(n_jobs_ * size);
  for (size_t job = 0; job < n_jobs_; ++job) {
    all.insert(all.end(), jobs_[job].parts[0], jobs_[job].parts[0] + size);
  }
  work_.peers->sum(all);
  for (size_t job = 0; job < n_jobs_; ++job)
    std::copy_n(&all[job * size], size, jobs_[job].parts[0]);
}

// Where a histogram has the weight and count of the feature's usual bin.
size_t PanelSearch::usual_count(int feature) const {
  const size_t cell = work_.table->first_cell(feature) + work_.table->usual_bin(feature);
  return cell * work_.layout().width + work_.layout().n_values;
}

// With too few rows outside its usual bin to fill a leaf, a feature cannot split a node, nor any
// below it. Only that bin's count is then kept up to date.
bool PanelSearch::is_spent(int node, int64_t in_usual) const {
  const int64_t outside = work_.sapling.count(node) - work_.layout().count(in_usual);
  return outside < work_.sapling.settings().min_rows_leaf;
}

void PanelSearch::scan(Job& job, size_t range, int first, int end, Scratch& scratch) {
  const BinnedTable& table = *work_.table;
  const size_t width = work_.layout().width;
  for (int side_index : {0, 1}) {
    const Side& side = side_index == 0 ? job.summed : job.derived;
    Split& best = job.splits[2 * range + side_index];
    best.score = kNoScore;
    if (!side.wanted) continue;
    scratch.search.start_node(work_.sapling.sums(side.node));
    vectorised([&] {
      for (int feature = first; feature < end; ++feature) {
        const Binning& binning = table.binnings()[feature];
        const size_t start = table.first_cell(feature) * width;
        int64_t* const cells = side.histogram + start;
        const int64_t* const sibling = job.summed.histogram + start;
        const size_t usual = usual_count(feature) - start;
        const int64_t in_usual = cells[usual] - (side_index == 1 ? sibling[usual] : 0);
        if (is_spent(side.node, in_usual)) {
          cells[usual] = in_usual;
          continue;
        }
        if (side_index == 1) {
          std::transform(cells, cells + binning.n_bins * width, sibling, cells, std::minus());
        }
        if (side.ranks[feature] < 0) continue;
        scratch.search.consider(feature, side.ranks[feature], binning, cells, best);
      }
    });
  }
}

// Proposes the side's split, and keeps its histogram if its children will be cheaper for it.
void PanelSearch::conclude(Job& job, int side_index) {
  const Side& side = side_index == 0 ? job.summed : job.derived;
  Sapling& sapling = work_.sapling;
  if (side.wanted) {
    Split& best = job.splits[side_index];
    for (size_t i = side_index + 2; i < job.splits.size(); i += 2)
      best.take_if_better(job.splits[i]);
    if (!best.found()) {
      Scratch& scratch = work_.scratch[0];
      FeatureDraw& draw = scratch.draw;
      draw.start(sapling, side.node, work_.table->n_features());
      scratch.search.start_node(sapling.sums(side.node));
      while (draw.drawn() < draw.size() && !best.found()) {
        const int rank = draw.drawn(), feature = draw.next();
        if (rank < draw.quota()) continue;
        if (is_spent(side.node, side.histogram[usual_count(feature)])) continue;
        scratch.search.consider(
            feature, rank, work_.table->binnings()[feature],
            side.histogram + work_.table->first_cell(feature) * work_.layout().width, best);
      }
    }
    sapling.propose(side.node, best);
    if (const int left = sapling[side.node].left; left >= 0 && kept_.size() < most_kept_) {
      double rival = 0.0;
      for (int child : {left, left + 1}) {
        if (sapling.may_split(child)) rival += rival_.cost(sapling.count(child));
      }
      const auto n_summed = double(std::min(sapling.count(left), sapling.count(left + 1)));
      if (sapling.count(side.node) >= fewest_rows_ && cost(n_summed, 2) < rival) {
        kept_[side.node] = side.histogram;
        return;
      }
    }
  }
  if (side.histogram != nullptr) free_.push_back(side.histogram);
}

}  // namespace woodlot
