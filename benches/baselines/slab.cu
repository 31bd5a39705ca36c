// A slab of heart tissue with a map of activation times, in CUDA C++: columns, and a launch for each step.
//
//     slab STEPS REPEATS STATE EXPECTED
//
// STATE holds the one cell that all start as, and EXPECTED their voltages after the steps. The error is the
// largest, in mV.
#include "schedules.cuh"
#include "tp06.cuh"

constexpr int PLANES = 30, ROWS = 70, LENGTH = 200, CELLS = PLANES * ROWS * LENGTH;
constexpr double DT = 0.01, ALONG = 9.53, ACROSS = 1.26, STIMULUS = -35.7;
constexpr int STIMULUS_CELLS = 15, STIMULUS_STEPS = 200;
// After the states: a second column for V, which neighbours read, and the times.
constexpr int TIMES = STATES + 1;

__global__ void start(double *columns, const double *state) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x;
    for (int column = 0; cell < CELLS && column <= TIMES; column++) columns[column * CELLS + cell] = column < STATES ? state[column] : -1.0;
}

template <int BLOCKS> __global__ __launch_bounds__(256, BLOCKS) void one_step(double *columns, int step) {
    const int cell = blockIdx.x * blockDim.x + threadIdx.x, x = cell % LENGTH, y = cell / LENGTH % ROWS, z = cell / LENGTH / ROWS;
    if (cell >= CELLS) return;
    const double *voltages = columns + step % 2 * STATES * CELLS, v = voltages[cell];
    const auto pair = [&](int at, int extent, int stride) {
        return voltages[at > 0 ? cell - stride : cell] + voltages[at + 1 < extent ? cell + stride : cell] - 2.0 * v;
    };
    const double coupling = ALONG * pair(x, LENGTH, 1) + ACROSS * (pair(y, ROWS, LENGTH) + pair(z, PLANES, ROWS * LENGTH));
    double states[STATES] = {v};
    for (int state = 1; state < STATES; state++) states[state] = columns[state * CELLS + cell];
    const double stimulus = max(x, max(y, z)) < STIMULUS_CELLS && step < STIMULUS_STEPS ? STIMULUS : 0.0;
    const double next = v + DT * (coupling - Paper::react(states, stimulus, DT));
    columns[(step + 1) % 2 * STATES * CELLS + cell] = next;
    for (int state = 1; state < STATES; state++) columns[state * CELLS + cell] = states[state];
    if (next >= 0.0 && columns[TIMES * CELLS + cell] < 0.0) columns[TIMES * CELLS + cell] = DT * (step + v / (v - next));
}

int main(int count, char **arguments) {
    if (count != 5) {
        fprintf(stderr, "usage: slab STEPS REPEATS STATE EXPECTED\n");
        return 2;
    }
    const double *state = upload(read_file<double>(arguments[3]));
    const std::vector<double> expected = read_file<double>(arguments[4]);
    double *const columns = allocate<double>((TIMES + 1) * CELLS);

    Trial trial(atoi(arguments[1]), atoi(arguments[2]));
    trial.reset = [&] { start<<<CELLS / 256 + 1, 256, 0, trial.stream>>>(columns, state); };
    trial.error = [&] { return largest_difference(download(columns + trial.steps % 2 * STATES * CELLS, CELLS), expected); };
    for (const int threads : {64, 128, 256}) {
        const auto graph = [&](const char *name, auto kernel) {
            trial.graph(name, threads, [&](int done) { kernel<<<(CELLS + threads - 1) / threads, threads, 0, trial.stream>>>(columns, done); });
        };
        graph("graph", one_step<1>);
        graph("graph-128-registers", one_step<2>);
        graph("graph-80-registers", one_step<3>);
    }
}
