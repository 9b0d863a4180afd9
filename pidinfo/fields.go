package pidinfo

// Fields is a set of figures: those to read, in [Options], or those that hold
// a measurement, in a Known field.
type Fields uint64

// Has reports whether f holds all of want.
func (f Fields) Has(want Fields) bool { return f&want == want }

// Figures of a [Task] or [Process].
const (
	// FieldExactCPU says that CPU time comes from the scheduler's nanosecond
	// clock, not from 10 ms ticks. It is read wherever the kernel offers it, so
	// asking for it alone selects the cheapest sample.
	FieldExactCPU Fields = 1 << iota

	// FieldCPUSplit is user and system time. A process always has it. For
	// threads it costs a second read of each one that ran. Without it, that
	// read can wait for light threads; see the package comment.
	FieldCPUSplit

	// FieldArgs is the command line.
	FieldArgs

	// FieldRunQueueWait is time spent waiting for a CPU. The kernel counts it
	// by thread, so it costs about as much as Options.Threads.
	FieldRunQueueWait

	// FieldContextSwitches is counted by thread too, in a file that is several
	// times as costly to read.
	FieldContextSwitches

	// FieldFaults is page faults. A process always has it.
	FieldFaults

	// FieldIO is bytes read and written, and the calls that did it. It needs
	// the target's user or root.
	FieldIO

	// FieldPSS is the proportional set size. It needs the target's user or
	// root. The kernel walks the target's page tables for it, which takes
	// milliseconds per resident gigabyte and can hold up the target's own
	// memory mapping meanwhile.
	FieldPSS

	// FieldOpenFiles is the count of file descriptors. It needs the target's
	// user or root.
	FieldOpenFiles
)

// Figures of the [System], all read if Options.System is set.
const (
	FieldProcessors Fields = 1 << (32 + iota)
	FieldMemory
	FieldMemoryAvailable
	FieldLoad
	FieldCPUPressure
	FieldMemoryPressure
	FieldIOPressure
)

// Figures of a [Cgroup].
const (
	FieldCPULimit Fields = 1 << (48 + iota)
	FieldMemoryLimit
	FieldThrottling
)

// DefaultFields is what a [Sampler] reads unless told otherwise.
const DefaultFields = FieldExactCPU | FieldCPUSplit | FieldArgs | FieldRunQueueWait

func (f *Fields) set(bits Fields, known bool) {
	if known {
		*f |= bits
	} else {
		*f &^= bits
	}
}
