// Breadth-first search from node 0 with a launch for each level, in a CUDA graph. It is told the
// number of levels and the size of the widest, and is tried with one and four lanes to a node.
//
//     hops OFFSETS NEIGHBOURS EXPECTED LEVELS WIDEST REPEATS
//
// A step is a level, and the error is the largest difference from the EXPECTED counts.
#include "schedules.cuh"

constexpr int UNREACHED = -1;

struct Search {
    const unsigned *offsets, *neighbours;
    // Each level's size, and the frontiers of even and odd levels.
    int *hops, *sizes;
    unsigned *frontiers;
    int nodes;
};

__global__ void begin(Search search) {
    const int node = blockIdx.x * blockDim.x + threadIdx.x;
    if (node < search.nodes) search.hops[node] = node == 0 ? 0 : UNREACHED;
    if (node <= search.nodes) search.sizes[node] = node == 0;
    if (node == 0) search.frontiers[0] = 0;
}

// The compiler joins a warp's additions to the size into one.
template <int LANES> __global__ void expand(Search search, int level) {
    const int thread = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned node = search.frontiers[level % 2 * search.nodes + thread / LANES];
    if (thread / LANES >= search.sizes[level]) return;
    const unsigned end = __ldg(search.offsets + node + 1);
    for (unsigned edge = __ldg(search.offsets + node) + thread % LANES; edge < end; edge += LANES) {
        const unsigned neighbour = __ldg(search.neighbours + edge);
        if (atomicCAS(search.hops + neighbour, UNREACHED, level + 1) == UNREACHED)
            search.frontiers[(level + 1) % 2 * search.nodes + atomicAdd(search.sizes + level + 1, 1)] = neighbour;
    }
}

template <int LANES> void run_all(const Trial &trial, Search search, int widest) {
    for (const int threads : {32, 64, 128, 256})
        trial.graph("graph-" + std::to_string(LANES) + "-lanes", threads, [&](int level) {
            if (level == 0) begin<<<search.nodes / 256 + 1, 256, 0, trial.stream>>>(search);
            expand<LANES><<<(widest * LANES + threads - 1) / threads, threads, 0, trial.stream>>>(search, level);
        });
}

int main(int count, char **arguments) {
    if (count != 7) {
        fprintf(stderr, "usage: hops OFFSETS NEIGHBOURS EXPECTED LEVELS WIDEST REPEATS\n");
        return 2;
    }
    const std::vector<int> expected = read_file<int>(arguments[3]);
    const int nodes = expected.size();
    const Search search{upload(read_file<unsigned>(arguments[1])), upload(read_file<unsigned>(arguments[2])),
                        allocate<int>(nodes), allocate<int>(nodes + 1), allocate<unsigned>(2 * nodes + 256), nodes};
    Trial trial(atoi(arguments[4]), atoi(arguments[6]));
    trial.reset = [] {};
    trial.error = [&] { return largest_difference(download(search.hops, nodes), expected); };
    run_all<1>(trial, search, atoi(arguments[5]));
    run_all<4>(trial, search, atoi(arguments[5]));
}
