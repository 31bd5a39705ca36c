// A sheet of ten Tusscher cells. See tissue.cuh.
#include "paced.cuh"

int main(int count, char **arguments) { return run<Paced<2>>(count, arguments); }
