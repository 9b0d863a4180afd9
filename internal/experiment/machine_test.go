package experiment

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestMachineWarnings(t *testing.T) {
	machine := func(governor, noTurbo string) *Machine {
		return readMachine(fstest.MapFS{
			"sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": {Data: []byte("performance\n")},
			"sys/devices/system/cpu/cpu1/cpufreq/scaling_governor": {Data: []byte(governor + "\n")},
			"sys/devices/system/cpu/intel_pstate/no_turbo":         {Data: []byte(noTurbo + "\n")},
		})
	}
	if warnings := machine("performance", "1").Warnings(); warnings != nil {
		t.Error(warnings)
	}
	if m := readMachine(fstest.MapFS{}); m.Turbo != nil || m.Warnings() != nil {
		t.Errorf("what cannot be read must be unknown: %+v", m)
	}
	m := machine("powersave", "0")
	m.Steal, m.OtherLoad, m.Throttled, m.online = new(0.1), new(1.5), new(0.3), 4
	for _, want := range []string{"Turbo", "powersave", "steal", "Other processes", "quota"} {
		if !strings.Contains(strings.Join(m.Warnings(), "\n"), want) {
			t.Errorf("no word of %s in %q", want, m.Warnings())
		}
	}
}
