// The best two seeds of a cascade in CUDA C++, with an undo log for each thread.
//
//     pairs contiguous|interleaved REPEATS OFFSETS NEIGHBOURS NEEDED BEST CHECKSUM
//
// `contiguous` gives each thread a slot of its own and whole pairs. `interleaved` is Perennial's
// technique: a warp's slots are interleaved, each lane applies its first seed once, and warps draw
// second seeds from a queue. Each is tried with narrow and wide counts at several occupancies,
// and `interleaved` with and without prefetching. The fastest prints a line: its name, 1 if its
// result is wrong, and each repeat's million pairs a second.
#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>

#include "common.cuh"

using u64 = unsigned long long;

// The log and the stack of a thread. A cascade that outgrows them gives a wrong result.
constexpr unsigned LOG = 4096, STACK = 1024, BLOCK = 128, MAX_NODES = 1 << 20;

struct Graph {
    const unsigned *__restrict__ offsets, *__restrict__ neighbours;
    unsigned nodes;
};

struct Result {
    u64 best, checksum, next_task;
};

// With narrow counts an entry of the log is one word.
template <class Count> struct Entry {
    using Type = std::conditional_t<sizeof(Count) == 1, unsigned, u64>;
    static constexpr int SHIFT = 8 * sizeof(Count);
};

template <class Count> struct Slots {
    Count *needed;
    typename Entry<Count>::Type *log;
    unsigned *stack;
};

template <class Count, unsigned LANES, bool PREFETCH = false> struct Scratch {
    Slots<Count> own;
    unsigned logged = 0;

    __device__ Scratch(Slots<Count> all, unsigned nodes, size_t slot) {
        const size_t lane = slot % LANES, first = slot - lane;
        own = {all.needed + first * nodes + lane, all.log + first * LOG + lane, all.stack + first * STACK + lane};
    }

    __device__ void set(unsigned node, Count old, Count count) {
        own.log[logged++ % LOG * LANES] = typename Entry<Count>::Type(node) << Entry<Count>::SHIFT | old;
        own.needed[node * LANES] = count;
    }

    __device__ void rollback(unsigned mark) {
        while (logged > mark) {
            const auto entry = own.log[--logged % LOG * LANES];
            own.needed[unsigned(entry >> Entry<Count>::SHIFT) * LANES] = Count(entry);
        }
    }

    __device__ unsigned activate(Graph graph, unsigned node) {
        const Count seed = own.needed[node * LANES];
        if (seed == 0) return 0;
        set(node, seed, 0);
        for (unsigned turned = 1, untold = 0;; node = own.stack[--untold % STACK * LANES]) {
            const unsigned start = __ldg(graph.offsets + node), end = __ldg(graph.offsets + node + 1);
            for (unsigned edge = start; PREFETCH && edge < end; edge++)
                asm volatile("prefetch.global.L2 [%0];" : : "l"(own.needed + __ldg(graph.neighbours + edge) * LANES));
            for (unsigned edge = start; edge < end; edge++) {
                const unsigned neighbour = __ldg(graph.neighbours + edge);
                const Count count = own.needed[neighbour * LANES];
                if (count > 0) set(neighbour, count, count - 1);
                if (count == 1) own.stack[untold++ % STACK * LANES] = neighbour, turned++;
            }
            if (untold == 0) return turned;
        }
    }
};

struct Tally {
    u64 best = 0, checksum = 0;

    __device__ void add(u64 score, u64 first, u64 second) {
        best = max(best, score << 40 | ((1ull << 40) - 1 - (first << 20 | second)));
        checksum += score;
    }

    __device__ void report(Result *result) {
        for (int distance = 16; distance > 0; distance /= 2) {
            best = max(best, __shfl_xor_sync(~0u, best, distance));
            checksum += __shfl_xor_sync(~0u, checksum, distance);
        }
        if (threadIdx.x % 32 == 0) atomicMax(&result->best, best), atomicAdd(&result->checksum, checksum);
    }
};

template <class Count, unsigned LANES> __global__ void clone(Slots<Count> all, const unsigned *needed, unsigned nodes) {
    Count *group = all.needed + size_t(blockIdx.x) * nodes * LANES;
    for (unsigned index = threadIdx.x; index < nodes * LANES; index += blockDim.x) group[index] = needed[index / LANES];
}

// Threads stride over the pairs of every `sample`th row.
template <class Count> __global__ __launch_bounds__(BLOCK) void contiguous(Graph graph, Slots<Count> all, Result *result, unsigned sample) {
    const unsigned thread = blockIdx.x * BLOCK + threadIdx.x;
    Scratch<Count, 1> scratch(all, graph.nodes, thread);
    Tally tally;
    for (unsigned first = 0, second = thread + 1;; second += gridDim.x * BLOCK) {
        while (second >= graph.nodes && first < graph.nodes) first += sample, second = second - graph.nodes + first + 1;
        if (first >= graph.nodes) break;
        const unsigned score = scratch.activate(graph, first);
        tally.add(score + scratch.activate(graph, second), first, second);
        scratch.rollback(0);
    }
    tally.report(result);
}

// A task is 32 first seeds with `span` second ones.
template <class Count, bool PREFETCH>
__global__ __launch_bounds__(BLOCK) void interleaved(Graph graph, Slots<Count> all, Result *result, unsigned span) {
    Scratch<Count, 32, PREFETCH> scratch(all, graph.nodes, blockIdx.x * BLOCK + threadIdx.x);
    Tally tally;
    const unsigned lane = threadIdx.x % 32, spans = (graph.nodes + span - 1) / span;
    while (true) {
        const unsigned task = __shfl_sync(~0u, lane == 0 ? unsigned(atomicAdd(&result->next_task, 1)) : 0, 0);
        const unsigned band = task / spans * 32, first = band + lane, end = min(graph.nodes, (task % spans + 1) * span);
        if (band >= graph.nodes) break;
        if (end <= band + 1) continue;
        const unsigned score = first < end ? scratch.activate(graph, first) : 0, own_mark = scratch.logged;
        // From a common mark on, the lanes' log entries coalesce.
        const unsigned mark = scratch.logged = __reduce_max_sync(~0u, own_mark);
        for (unsigned second = max(band + 1, task % spans * span); second < end; second++) {
            __syncwarp();
            if (first >= second) continue;
            tally.add(score + scratch.activate(graph, second), first, second);
            scratch.rollback(mark);
        }
        scratch.logged = own_mark;
        scratch.rollback(0);
    }
    tally.report(result);
}

struct Variant {
    std::string name;
    double trial_seconds = 1e30;
    std::function<void()> search;
};

// Allocates slots for a full GPU, tries each share of them, and keeps the fastest in `best`.
template <class Count, unsigned LANES, bool PREFETCH = false>
void tune(Graph graph, const unsigned *needed, Result *result, Variant &best) {
    const auto kernel = LANES == 1 ? contiguous<Count> : interleaved<Count, PREFETCH>;
    int per_sm, sms;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, kernel, BLOCK, 0));
    CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    const size_t slots = size_t(per_sm) * sms * BLOCK;
    const Slots<Count> all{allocate<Count>(slots * graph.nodes), allocate<typename Entry<Count>::Type>(slots * LOG),
                           allocate<unsigned>(slots * STACK)};
    clone<Count, LANES><<<slots / LANES, 256>>>(all, needed, graph.nodes);
    for (const int blocks : {per_sm, per_sm * 3 / 4, per_sm / 2, per_sm / 4, per_sm / 8}) {
        for (const unsigned option : LANES == 1 ? std::vector<unsigned>{16} : std::vector<unsigned>{64, 128, 256}) {
            const auto search = [=](unsigned option) {
                CHECK(cudaMemsetAsync(result, 0, sizeof(Result)));
                kernel<<<std::max(blocks, 1) * sms, BLOCK>>>(graph, all, result, option);
            };
            const double time = seconds([&] { search(option); });
            const std::string name = "u" + std::to_string(8 * sizeof(Count)) + "/" + std::to_string(blocks * BLOCK) + "-an-sm" +
                                     (PREFETCH ? "/prefetch" : "");
            if (time < best.trial_seconds) best = {name, time, [=] { search(LANES == 1 ? 1 : option); }};
        }
    }
}

int main(int count, char **arguments) {
    if (count != 8) {
        fprintf(stderr, "usage: pairs contiguous|interleaved REPEATS OFFSETS NEIGHBOURS NEEDED BEST CHECKSUM\n");
        return 2;
    }
    const auto needed = read_file<unsigned>(arguments[5]);
    if (needed.size() > MAX_NODES) {
        fprintf(stderr, "the baseline takes at most %u nodes\n", MAX_NODES);
        return 1;
    }
    const Graph graph{upload(read_file<unsigned>(arguments[3])), upload(read_file<unsigned>(arguments[4])), unsigned(needed.size())};
    const bool lanes = std::string(arguments[1]) == "interleaved", narrow = *std::max_element(needed.begin(), needed.end()) < 256;
    Result *result = allocate<Result>(1), found;
    Variant best;
    if (narrow) (lanes ? tune<uint8_t, 32> : tune<uint8_t, 1>)(graph, upload(needed), result, best);
    if (lanes) (narrow ? tune<uint8_t, 32, true> : tune<unsigned, 32, true>)(graph, upload(needed), result, best);
    (lanes ? tune<unsigned, 32> : tune<unsigned, 1>)(graph, upload(needed), result, best);

    std::string rates;
    for (int repeat = 0; repeat < atoi(arguments[2]); repeat++)
        rates += " " + std::to_string(0.5 * graph.nodes * (graph.nodes - 1) / seconds(best.search) / 1e6);
    CHECK(cudaMemcpy(&found, result, sizeof found, cudaMemcpyDefault));
    const bool wrong = found.best >> 40 != std::stoull(arguments[6]) || found.checksum != std::stoull(arguments[7]);
    printf("%s/%s %d%s\n", arguments[1], best.name.c_str(), wrong, rates.c_str());
}
