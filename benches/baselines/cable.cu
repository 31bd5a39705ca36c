// A cable of ten Tusscher cells. See tissue.cuh.
#include "paced.cuh"

int main(int count, char **arguments) { return run<Paced<1>>(count, arguments); }
