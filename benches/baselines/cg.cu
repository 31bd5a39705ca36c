// Conjugate gradients in one cooperative kernel, fused down to three grid.sync() an iteration.
//
//     cg OFFSETS COLUMNS VALUES EXPECTED ITERATIONS REPEATS
//
// The right-hand side is ones, and the error is the largest difference from the EXPECTED solution.
#include "schedules.cuh"
#include "sums.cuh"

__global__ void solve(const unsigned *__restrict__ offsets, const unsigned *__restrict__ columns,
                      const double *__restrict__ values, double *vectors, double *totals, int rows, int iterations) {
    const auto grid = cooperative_groups::this_grid();
    const int first = grid.thread_rank(), stride = grid.size();
    double *__restrict__ x = vectors, *__restrict__ r = x + rows, *__restrict__ ap = r + rows, *p = ap + rows;
    GridSum sum{totals};
    for (int row = first; row < rows; row += stride) x[row] = 0.0, r[row] = p[row] = 1.0;
    double rr = rows;
    for (int done = 0; done < iterations; done++) {
        grid.sync();
        double own = 0.0;
        for (int row = first; row < rows; row += stride) {
            double product = 0.0;
            for (unsigned entry = offsets[row]; entry < offsets[row + 1]; entry++) product += values[entry] * p[columns[entry]];
            ap[row] = product;
            own += p[row] * product;
        }
        const double alpha = rr / sum(own);
        own = 0.0;
        for (int row = first; row < rows; row += stride) {
            x[row] += alpha * p[row];
            r[row] -= alpha * ap[row];
            own += r[row] * r[row];
        }
        const double next = sum(own), beta = next / rr;
        for (int row = first; row < rows; row += stride) p[row] = r[row] + beta * p[row];
        rr = next;
    }
}

int main(int count, char **arguments) {
    if (count != 7) {
        fprintf(stderr, "usage: cg OFFSETS COLUMNS VALUES EXPECTED ITERATIONS REPEATS\n");
        return 2;
    }
    const unsigned *const offsets = upload(read_file<unsigned>(arguments[1]));
    const unsigned *const columns = upload(read_file<unsigned>(arguments[2]));
    const double *const values = upload(read_file<double>(arguments[3]));
    const std::vector<double> expected = read_file<double>(arguments[4]);
    const int rows = expected.size();
    double *const vectors = allocate<double>(4 * rows), *const totals = allocate<double>(3);

    Trial trial(atoi(arguments[5]), atoi(arguments[6]));
    trial.reset = [&] { CHECK(cudaMemsetAsync(totals, 0, 3 * sizeof(double), trial.stream)); };
    trial.error = [&] { return largest_difference(download(vectors, rows), expected); };
    for (const int threads : {128, 256, 512, 1024})
        trial.cooperative("grid-sync", threads, rows, false, solve, offsets, columns, values, vectors, totals, rows, trial.steps);
}
