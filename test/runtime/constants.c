// A library without offload code, for a program to open late.
__attribute__((visibility("default"))) const int late_primes[4] = {2, 3, 5, 7};
