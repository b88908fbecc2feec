// Searching nodes by summing every feature. A node's histogram is kept, so that of its children
// only the smaller need be summed: the other is the difference.
#pragma once

#include <deque>
#include <unordered_map>

#include "cpu/learner/column_search.hpp"

namespace woodlot {

class GroupSearch {
 public:
  GroupSearch(Workspace& work, const ColumnSearch& rival) : work_(work), rival_(rival) {}

  void start_tree();

  // Takes on one node or two siblings, unless searching them by column is cheaper.
  bool accept(std::span<const int> nodes);

  // Shares out the work on the nodes taken on. It takes from `undivided` the parents that `search`
  // will divide. The caller must first divide the others.
  void plan(std::vector<int>& undivided);

  // Proposes the best split of each node taken on.
  void search();

  // Gives up the node's histogram, if it is still kept.
  void forget(int node);

 private:
  struct Side {
    int node = -1;
    bool wanted = false;
    int64_t* histogram = nullptr;
    std::vector<int> ranks;         // by feature; -1 if it is not offered
    std::vector<int64_t> ceilings;  // by feature; kNoScore unless its search is put off
  };

  struct Job {
    Side summed, derived;
    int to_divide = -1;           // the parent, if the job's tasks divide its rows
    std::vector<int64_t*> parts;  // the summed node's histogram, then those to be added to it
    std::vector<Split> splits;    // two for each piece of the features
  };

  // A task sums one part of a job's rows, for one piece of its features. If that part is all the
  // rows, it scans them too.
  struct Task {
    double cost;
    Job* job;
    size_t part, piece, n_pieces;
  };

  double cost(double n_summed, int n_searched) const;
  int64_t* take_histogram();
  void add_job(int summed, int derived, int64_t* parent_histogram, std::span<const int> wanted);
  double cost_of(const Job& job) const;
  void plan_job(Job& job, double share, std::vector<int>& undivided);
  size_t count_parts(const Job& job, size_t n_tasks) const;
  bool needs_merging(const Job& job) const;
  static void start_splits(Job& job, size_t n_pieces);
  void run(const Task& task, Scratch& scratch);
  void merge(Job& job, std::span<const int> features);
  size_t default_count(int feature) const;
  bool is_spent(int node, int64_t in_default) const;
  void scan(Job& job, size_t piece, std::span<const int> features, Scratch& scratch);
  void merge_and_scan();
  void sum_over_workers();
  void search_put_off(const Side& side, Split& best);
  void conclude(Job& job, int side_index);

  Workspace& work_;
  const ColumnSearch& rival_;
  size_t size_ = 0, most_kept_ = 0;
  double row_cost_ = 0.0;
  int64_t fewest_rows_ = 0;
  std::vector<Job> jobs_;
  size_t n_jobs_ = 0;
  int n_threads_ = 1;
  std::vector<Task> tasks_;
  std::vector<Job*> unscanned_;
  std::deque<Buffer<int64_t>> storage_;
  std::vector<int64_t*> free_;
  std::unordered_map<int, int64_t*> kept_;
};

}  // namespace woodlot
