// Every size, count and time that chooses between paths. bulkhead-info and MPI_T show the table.
#pragma once

#include <cstdint>
#include <span>

#include "core/base/clock.hpp"
#include "core/base/status.hpp"

// Each row is a type, a name, a default and a meaning. `tune_for_machine` or a test may change a
// VARIABLE row. A FIXED row is a constant, as memory's layout or the fastest paths depend on it.
// Ranks on unlike machines must agree on protocols, so only the first group follows the machine.
// clang-format off
#define BULKHEAD_TUNING_ROWS(VARIABLE, FIXED) \
  /* Set for the machine. */ \
  VARIABLE(bool, copy_by_string, false, "Whether the CPU's string instruction is its fastest copy") \
  VARIABLE(bool, single_copy_pays, false, "Whether BULKHEAD_SINGLE_COPY=auto reads a neighbour's memory") \
  VARIABLE(bool, single_copy_in_exchanges, true, "Whether it does so for two ranks with a core each that send to each other") \
  VARIABLE(Count, bypass_from, 8 * mib, "Bytes of output from which copies bypass the cache") \
  VARIABLE(Count, bypass_skewed_from, 2560 * kib, "The same, between buffers of unlike alignment") \
  /* Copies and datatypes. */ \
  FIXED(Count, copy_long_from, 1 * kib, "Bytes from which the library copies by its own loop") \
  FIXED(Count, copy_by_string_from, 4 * kib, "Bytes from which the string instruction may be used") \
  FIXED(Count, copy_streams_from, 12 * kib, "Bytes from which a copy reads four pages at once") \
  FIXED(Count, bypass_piece_from, 4 * kib, "The shortest piece whose copy may bypass the cache") \
  FIXED(Count, bypass_settling_bytes, 2304 * kib, "Bytes sent, with or without bypass, before the copy is timed") \
  FIXED(Count, bypass_timed_bytes, 256 * kib, "Bytes that are then timed, which ends a period") \
  FIXED(int, bypass_trial_periods, 64, "Periods between trials of the way that was slower") \
  FIXED(int, bypass_margin_ticks, 280, "Clock ticks for each 1000 bytes by which bypass must win") \
  FIXED(Count, pack_vectors_from, 16, "Strided blocks from which packing uses vectors") \
  FIXED(std::size_t, datatype_loop_from, 4, "Equal steps from which a datatype keeps a loop") \
  FIXED(Count, reduce_staging_bytes, 4 * kib, "Bytes of unpacked operands reduced at a time") \
  /* Protocols and flow control. */ \
  VARIABLE(Count, read_from, 256 * kib, "Bytes from which a receiver may read a body, which has then left its sender's cache") \
  VARIABLE(Count, read_piece_bytes, 1 * mib, "Bytes read before the process attends to everything else") \
  FIXED(Count, ssend_inline_to, 96, "The longest synchronous message that travels with its request to send") \
  FIXED(Count, overlap_above, 32 * kib, "Bytes above which a program may start a transfer and leave to compute") \
  VARIABLE(int, wildcard_search_to, 32, "Unexpected messages that a wildcard may pass before they are indexed") \
  VARIABLE(Count, credit_total, 64 * mib, "Bytes of eager messages that all senders together may leave unreceived") \
  VARIABLE(Count, credit_window_to, 16 * mib, "The most that one sender gets of that") \
  VARIABLE(Count, credit_batch, 256 * kib, "Bytes of credit returned at a time; a sender gets at least twice that") \
  /* Transports. */ \
  FIXED(std::uint32_t, shm_buffer_bytes, 32 * kib, "Size of a buffer and of the longest eager message; a quarter with small rings") \
  FIXED(Count, shm_short_pieces_to, 128 * kib, "The longest packed message that goes in short pieces") \
  FIXED(Count, shm_short_piece_bytes, 16 * kib, "Their size") \
  FIXED(std::uint32_t, shm_batch_after, 4, "Nonblocking sends in a row that go at once, as a halo exchange needs; more are batched") \
  FIXED(int, shm_polled_links, 16, "Senders that a rank polls; the others ring its doorbell") \
  FIXED(std::uint32_t, shm_idle_rounds, 1024, "Idle polls after which a sender may lose its place among them") \
  FIXED(std::uint32_t, shm_frames_per_turn, 64, "Frames taken from one sender before the next has its turn") \
  FIXED(std::size_t, shm_pair_ring_bytes, 256 * kib, "Size of each of the two rings to a process of another job") \
  FIXED(int, shm_pairs, 64, "Processes of other jobs with which a rank shares memory; the rest use TCP") \
  FIXED(Count, tcp_eager_to, 64 * kib, "The longest eager message over TCP") \
  FIXED(Count, tcp_piece_bytes, 512 * kib, "Size of the pieces of a longer, contiguous one; a full piece is lent to the kernel") \
  FIXED(Count, tcp_copy_to, 1 * kib, "The longest payload that is cheaper to copy than to gather in the kernel") \
  FIXED(Count, tcp_batch_to, 8 * kib, "The longest payload that is cheaper to copy into a batch than to send alone") \
  FIXED(std::size_t, tcp_batch_bytes, 32 * kib, "Size of a batch") \
  FIXED(std::size_t, tcp_read_ahead_bytes, 32 * kib, "Bytes read beyond a frame, which a long body then has to copy again") \
  FIXED(int, tcp_direct_polls_after, 64, "Reads in a row that take a socket out of epoll, and rounds unawaited that put it back") \
  FIXED(Nanoseconds, network_dormant_after, 10 * millisecond, "How long sockets are idle before only the wake-up thread watches them") \
  FIXED(Count, rdma_eager_to, 32 * kib, "The longest eager message over UCX, and the most that any RDMA device may ask for") \
  FIXED(Count, ofi_eager_to, 16 * kib - 64, "The longest over libfabric, which its providers still send in one piece") \
  FIXED(int, ofi_receives, 64, "Receives that are kept posted") \
  FIXED(Count, rdma_read_from, 64 * kib, "The shortest contiguous message that its receiver reads") \
  FIXED(Count, rdma_piece_bytes, 1024 * mib, "The most that one read takes") \
  FIXED(Count, rdma_staging_bytes, 512 * kib, "Size of the reads that cannot go straight to the user's buffer") \
  FIXED(int, rdma_reads, 4, "Reads at once from one peer") \
  FIXED(Count, rdma_batch_to, 1 * kib, "The longest payload that joins a batch") \
  FIXED(std::size_t, rdma_batch_bytes, 8000, "Size of a batch, which fits one of UCX's buffers on every network, and the longest access that is copied") \
  FIXED(int, rdma_in_flight, 32, "Sends and accesses that a device may hold for one lane, and bodies lent to one peer") \
  FIXED(std::uint32_t, rdma_window_kib, 1024, "KiB of one sender's frames that a stalled receiver may have to keep") \
  FIXED(std::size_t, rdma_slab_bytes, 1 * mib, "How much more the pool of buffers pins at a time") \
  FIXED(std::size_t, rdma_pool_bytes, 64 * mib, "Its size from which a send rather waits for a buffer") \
  FIXED(Nanoseconds, rdma_pinning_pause, 100 * millisecond, "How long buffers are copied after one could not be pinned") \
  FIXED(std::size_t, rdma_spare_heap_bytes, 24 * mib, "Heap that is held, untouched, for UCX or libfabric to use when the rest is exhausted") \
  FIXED(Nanoseconds, rdma_heap_look_every, 100 * microsecond, "How often progress looks whether it is") \
  FIXED(Nanoseconds, rdma_nap, 1 * millisecond, "The longest sleep while a device has to be polled") \
  /* The node segment. */ \
  FIXED(int, small_node_ranks, 32, "Ranks on a machine up to which its shared buffers are large") \
  FIXED(std::size_t, node_heap_bytes, 16 * mib, "Each rank's part of the node heap") \
  FIXED(std::size_t, node_heap_bytes_large_node, 4 * mib, "The same, with more ranks") \
  /* Collectives through messages. Sizes are of one block, or of a bcast's or reduction's buffer. */ \
  FIXED(Count, bcast_tree_to, 256 * kib, "The longest bcast that goes whole down a tree") \
  FIXED(int, bcast_ring_ranks, 16, "The most ranks on which a longer one goes by a ring, not a pipeline") \
  FIXED(Count, bcast_latency_bytes, 32 * kib, "Bytes that take as long as a message's latency, which sizes a pipeline's segments") \
  FIXED(int, gather_direct_ranks, 8, "The most ranks on which a gather or scatter is always direct") \
  FIXED(Count, gather_tree_to, 2 * kib, "The longest block that goes by a tree on more") \
  FIXED(int, allgather_direct_ranks, 4, "The most ranks on which an allgather is direct") \
  FIXED(Count, allgather_short_to, 4 * kib, "The longest block that goes by nodes or by doubling, not a ring") \
  FIXED(int, alltoall_direct_ranks, 16, "The most ranks on which an alltoall is always direct") \
  FIXED(Count, alltoall_nodes_to, 1 * kib, "The longest block that goes by nodes on more") \
  FIXED(Count, alltoall_doubling_to, 256, "The longest that goes by doubling otherwise") \
  FIXED(int, alltoall_round_ranks, 64, "Ranks that a direct exchange addresses at a time") \
  FIXED(Count, reduce_tree_to, 64 * kib, "The longest reduce that goes by a tree, not by halving") \
  FIXED(Count, allreduce_doubling_to, 16 * kib, "The longest allreduce that goes by doubling, not by halving") \
  FIXED(int, reduce_scatter_direct_ranks, 8, "The most ranks on which a reduce_scatter is always direct") \
  FIXED(Count, reduce_scatter_tree_to, 256, "The longest block that goes by a tree on more") \
  FIXED(Count, reduce_scatter_round_from, 64 * kib, "Bytes of a block that a direct one moves in a round, at least") \
  FIXED(Count, reduce_scatter_rounds_to, 64, "The most such rounds") \
  FIXED(Count, plan_scratch_kept, 8 * mib, "Bytes of temporary buffers kept for the next blocking collective") \
  FIXED(Count, plan_scratch_kept_by_others, 64 * kib, "The same, for each further collective in flight") \
  /* Collectives through shared memory. */ \
  FIXED(Count, shared_small_to, 880, "The most bytes that a rank writes to the small collective buffer") \
  FIXED(Count, shared_medium_to, 64 * kib, "The same, for the medium one") \
  FIXED(Count, shared_steps, 8, "Steps into which a long collective is cut, if the slots allow") \
  FIXED(Count, shared_step_from, 16 * kib, "Bytes that a rank writes in one such step, at least") \
  FIXED(int, reduce_shared_ranks, 8, "The most ranks on which the root combines a reduce of any length") \
  FIXED(Count, reduce_shared_to, 16 * kib, "The longest that it combines on more") \
  FIXED(Count, slices_above, 16 * kib, "Bytes of all ranks together above which each combines one slice of an allreduce") \
  FIXED(Count, slices_oversubscribed_above, 64 * kib, "The same, if ranks outnumber cores") \
  FIXED(Count, slices_for_pair_from, 256 * kib, "Bytes of one rank from which two ranks do so") \
  FIXED(Count, pair_chunk_bytes, 2 * kib, "Bytes that each of two ranks combines before it writes again") \
  FIXED(int, relay_cores_to, 4, "The most cores on which oversubscribed ranks relay a reduction") \
  FIXED(Count, reduce_relay_from, 32 * kib, "Bytes for each rank from which they relay a reduce") \
  FIXED(Count, allreduce_relay_from, 64 * kib, "The same, for an allreduce") \
  FIXED(Count, relay_step_from, 32 * kib, "The shortest piece that is relayed") \
  FIXED(Count, relay_step_to, 128 * kib, "The longest") \
  /* Windows and OpenSHMEM. */ \
  FIXED(Count, rma_request_bytes, 64 * kib, "The most that one active message puts or asks for") \
  FIXED(Count, rma_awaited_bytes, 1 * mib, "Bytes of answers that an origin may await from one target") \
  FIXED(std::uint64_t, rma_backlog, 16384, "Unsent accesses to one target at which a further one waits") \
  FIXED(int, rma_requests_before_key, 4, "Puts and gets by message before their origin gets a remote key") \
  FIXED(unsigned, rma_calls_per_poll, 8, "Flushes and locks for each poll of all links") \
  FIXED(unsigned, rma_mapped_calls_per_poll, 256, "The same, if all members are mapped and each has a core") \
  FIXED(Nanoseconds, rma_lock_fair_for, 20 * millisecond, "How long a waiter for a window's lock gives way to earlier ones") \
  FIXED(Count, window_unchecked_bytes, 256 * kib, "The largest window made without asking how much memory is free") \
  FIXED(std::size_t, alloc_mem_idle_bytes, 8 * mib, "Bytes that keep their pages after MPI_Free_mem") \
  FIXED(Count, shmem_heap_step, 1 * mib, "Bytes by which the symmetric heap gets pages at a time") \
  FIXED(int, shmem_unlocked_tests, 200, "Tests of a variable before a wait takes the engine lock") \
  FIXED(unsigned, shmem_loads_per_yield, 128, "Gets and fetches for each yield of an oversubscribed core") \
  FIXED(Nanoseconds, shmem_stall_after, 50 * millisecond, "Time in a barrier, after a failure, before a PE tells all that it waits") \
  /* GPU buffers. */ \
  FIXED(Count, gpu_chunk_bytes, 1 * mib, "Size of the pinned chunks through which a GPU buffer is copied") \
  FIXED(Count, gpu_small_chunk_bytes, 32 * kib, "Size of those for short messages") \
  FIXED(Count, gpu_piece_from, 128 * kib, "The least that a chunk carries of a longer one") \
  FIXED(int, gpu_chunks_ahead, 4, "Chunks that the device copies while the CPU works on another") \
  FIXED(Nanoseconds, gpu_eager_wait, 30 * microsecond, "How long starting a short send waits for the device's copy") \
  FIXED(int, gpu_mappings, 128, "Neighbours' allocations that stay mapped in one context") \
  FIXED(int, gpu_idle_checks, 10, "Ticks after which an unused mapping or surplus chunk is let go") \
  /* Files. */ \
  FIXED(Count, io_staging_bytes, 1 * mib, "Bytes that an independent access packs or sieves at a time") \
  FIXED(Count, io_sieve_gap_to, 8 * kib, "The widest gap that is read to save a system call") \
  FIXED(Count, io_aggregate_runs_to, 64 * kib, "The length from which runs are written by their owner, not an aggregator") \
  /* Waiting. */ \
  FIXED(unsigned, spins_before_yielding, 2000, "Idle polls before a wait yields its core") \
  FIXED(unsigned, direct_polls_per_round, 16, "Polls of the awaited link for each poll of all links") \
  FIXED(unsigned, receive_polls_per_round, 128, "The same, for a short blocking receive") \
  FIXED(unsigned, polls_before_waking_peers, 4096, "Idle tests or probes before peers that compute are woken") \
  FIXED(Nanoseconds, wait_before_waking_peers, 500 * microsecond, "Idle time in a wait before they are woken") \
  FIXED(Nanoseconds, wait_before_sleeping, 10 * millisecond, "Idle time before a wait sleeps, beside which waking costs little") \
  FIXED(Nanoseconds, yield_late_after, 2 * millisecond, "Time after which a yield has come back late") \
  FIXED(Nanoseconds, yield_turn, 50 * microsecond, "What each rank beyond the cores adds to that") \
  FIXED(unsigned, yield_late_within, 8, "Two late yields within so many make waits sleep instead") \
  FIXED(Nanoseconds, yield_avoided_for, 25 * millisecond, "How long they then do") \
  FIXED(Nanoseconds, async_pause_from, 500 * microsecond, "The service thread's shortest pause between checks on a transfer") \
  FIXED(Nanoseconds, async_pause_to, 50 * millisecond, "Its longest") \
  FIXED(unsigned, lock_bias_after, 256, "Calls in a row that bias the lock to a thread; as dear as revoking a bias")
// clang-format on

namespace bulkhead {

struct Tuning {
  static constexpr Count kib = 1 << 10;
  static constexpr Count mib = 1 << 20;

#define BULKHEAD_VARIABLE_ROW(type, name, value, meaning) type name = value;
#define BULKHEAD_FIXED_ROW(type, name, value, meaning) static constexpr type name = value;
  BULKHEAD_TUNING_ROWS(BULKHEAD_VARIABLE_ROW, BULKHEAD_FIXED_ROW)
#undef BULKHEAD_VARIABLE_ROW
#undef BULKHEAD_FIXED_ROW
};

// One for the process, since it describes the machine. Written only while the runtime starts.
[[gnu::visibility("hidden")]] extern constinit Tuning tuning;

// Sets the rows that depend on the CPU's model and on the size of its level 3 cache (0: unknown).
void tune_for_machine(Tuning& table, Count level3_bytes);

struct TuningRow {
  const char* name;  // As MPI_T has it.
  const char* meaning;
  std::int64_t (*value)();  // Times are in nanoseconds.
};
std::span<const TuningRow> tuning_rows();

}  // namespace bulkhead
