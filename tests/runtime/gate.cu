// Spins until the host opens the gate or time runs out, and then says that it has passed.
extern "C" __global__ void vs_gate(volatile int *flags, long long cycles) {
    for (long long start = clock64(); !flags[0] && clock64() - start < cycles;) {}
    flags[1] = 1;
    __threadfence_system();
}
