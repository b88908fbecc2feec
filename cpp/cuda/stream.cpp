#include "cuda/stream.hpp"

namespace woodlot::cuda {
namespace {

constexpr size_t kPageBytes = 1 << 20, kStagedAlignment = 16;

}  // namespace

Stream::Stream(std::shared_ptr<Card> card) : card_(std::move(card)) {
  card_->call(&DriverApi::cuStreamCreate, &stream_, DriverApi::kNonBlockingStream);
}

// Errors are ignored here and in `release`, since one may be the reason for freeing.
void Stream::close() {
  const std::lock_guard lock(mutex_);
  if (stream_ == nullptr) return;
  card_->attempt(&DriverApi::cuStreamSynchronize, stream_);
  for (void* memory : std::exchange(allocations_, {}))
    card_->attempt(&DriverApi::cuMemFree_v2, memory);
  for (void* memory : page_locked_) card_->attempt(&DriverApi::cuMemFreeHost, memory);
  pages_.clear();
  card_->attempt(&DriverApi::cuStreamDestroy_v2, std::exchange(stream_, nullptr));
}

void Stream::release(void* memory) noexcept {
  const std::lock_guard lock(mutex_);
  if (allocations_.erase(memory) == 0) return;
  card_->attempt(&DriverApi::cuStreamSynchronize, stream_);
  card_->attempt(&DriverApi::cuMemFree_v2, memory);
}

void* Stream::handle() const {
  if (stream_ == nullptr) throw DeviceError("The fit has ended, and its rows have left the card.");
  return stream_;
}

size_t Stream::free_bytes() const {
  size_t free, total;
  card_->call(&DriverApi::cuMemGetInfo_v2, &free, &total);
  return free;
}

void* Stream::allocate_bytes(size_t bytes) {
  handle();
  void* memory;
  const int status = card_->attempt(&DriverApi::cuMemAlloc_v2, &memory, std::max<size_t>(bytes, 1));
  if (status == DriverApi::kOutOfMemory) {
    throw DeviceError(card_->name() +
                      " has too little memory for this fit, which asked for another " +
                      std::to_string(blocks_for(bytes, 1'000'000)) + " MB when " +
                      std::to_string(free_bytes() / 1'000'000) +
                      " MB were free. Use fewer rows, columns or folds, or train on the CPU.");
  }
  card_->check(status);
  const std::lock_guard lock(mutex_);
  allocations_.insert(memory);
  return memory;
}

void* Stream::allocate_on_host(size_t bytes) {
  void* memory;
  const int status = card_->attempt(&DriverApi::cuMemAllocHost_v2, &memory, bytes);
  if (status == DriverApi::kOutOfMemory) throw std::bad_alloc();
  card_->check(status);
  return page_locked_.emplace_back(memory);
}

void Stream::clear(void* memory, size_t bytes) {
  card_->call(&DriverApi::cuMemsetD8Async, memory, 0, bytes, handle());
  is_busy_ = true;
}

void Stream::upload(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  card_->call(&DriverApi::cuMemcpyHtoDAsync_v2, to, from, bytes, handle());
  traffic_.bytes_sent += bytes;
  is_busy_ = true;
  wait();
}

void* Stream::stage_bytes(const void* from, size_t bytes) {
  const size_t room = blocks_for(std::max<size_t>(bytes, 1), kStagedAlignment) * kStagedAlignment;
  auto page = std::ranges::find_if(pages_, [=](const Page& p) { return p.size - p.used >= room; });
  if (page == pages_.end()) {
    const size_t size = std::max(kPageBytes, std::bit_ceil(room));
    void* const device = allocate_bytes(size);
    void* const host = allocate_on_host(size);
    page = pages_.insert(page, {static_cast<char*>(host), static_cast<char*>(device), size});
  }
  std::memset(page->host + page->used, 0, room);
  if (from != nullptr) std::memcpy(page->host + page->used, from, bytes);
  return page->device + std::exchange(page->used, page->used + room);
}

void Stream::send_staged() {
  for (Page& page : pages_) {
    const size_t first = std::exchange(page.sent, page.used), bytes = page.used - first;
    if (bytes == 0) continue;
    card_->call(&DriverApi::cuMemcpyHtoDAsync_v2, page.device + first, page.host + first, bytes,
                handle());
    traffic_.bytes_sent += bytes;
    is_busy_ = true;
  }
}

void Stream::launch(const char* name, Grid grid, unsigned threads, unsigned shared_bytes,
                    const void* argument) {
  if (grid.x * grid.y * grid.z == 0) return;
  send_staged();
  void* arguments[] = {const_cast<void*>(argument)};
  card_->call(&DriverApi::cuLaunchKernel, card_->kernel(name, shared_bytes), grid.x, grid.y, grid.z,
              threads, 1, 1, shared_bytes, handle(), arguments, nullptr);
  ++traffic_.launches;
  is_busy_ = true;
}

// The driver is quicker to copy a little into page-locked memory.
void Stream::fetch_bytes(void* to, const void* from, size_t bytes) {
  send_staged();
  if (bytes == 0) return finish();
  void* const stream = handle();
  if (landing_ == nullptr) landing_ = allocate_on_host(kPageBytes);
  void* const target = bytes <= kPageBytes ? landing_ : to;
  card_->call(&DriverApi::cuMemcpyDtoHAsync_v2, target, from, bytes, stream);
  traffic_.bytes_fetched += bytes;
  is_busy_ = true;
  finish();
  if (target != to) std::memcpy(to, target, bytes);
}

void Stream::finish() {
  wait();
  for (Page& page : pages_) page.used = page.sent = 0;
}

void Stream::wait() {
  if (!is_busy_) return;
  card_->call(&DriverApi::cuStreamSynchronize, handle());
  ++traffic_.waits;
  is_busy_ = false;
}

}  // namespace woodlot::cuda
