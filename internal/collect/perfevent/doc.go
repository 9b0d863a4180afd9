// Package perfevent samples the call stacks of another process with perf_event_open, on Linux.
//
// The kernel's timer does the sampling, so the process gets no signal and runs none of
// our code, and time in the kernel and between ticks is seen like any other. The events
// belong to our file descriptors: if we are killed, the kernel takes them down.
//
// While a Sampler is enabled, each of the process's context switches starts or stops a
// timer, which costs microseconds. Callers bound the time for which they enable it.
package perfevent
