package process

import "github.com/gowhy/gowhy/pidinfo"

// ReadPID returns what one process has used so far, without its children.
func ReadPID(pid int) Reading {
	sampler, err := pidinfo.New(pidinfo.Options{PIDs: []int{pid}, Fields: pidinfo.FieldExactCPU | pidinfo.FieldCPUSplit | pidinfo.FieldContextSwitches})
	if err != nil {
		return Reading{}
	}
	defer sampler.Close()
	sample, err := sampler.Sample()
	if err != nil || len(sample.Processes) != 1 {
		return Reading{}
	}
	p := sample.Processes[0]
	return Reading{Known: true, CPU: p.Total.CPU, User: p.Total.User, System: p.Total.System, Switches: int64(p.VoluntarySwitches + p.InvoluntarySwitches)}
}
