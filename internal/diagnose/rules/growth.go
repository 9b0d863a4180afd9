package rules

import (
	"time"

	"github.com/gowhy/gowhy/internal/diagnose/findings"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	// longAfterStart is an age by which caches and pools have usually filled.
	longAfterStart = 10 * time.Minute
	// longRunning is how long growth must have gone on, judging by what has piled up, to be called lasting.
	longRunning = 2 * time.Minute
)

// rateGrowth gives a finding of steady growth its severity. A short window cannot tell a leak
// from a slow warm-up, so only age and what has already piled up can make it high.
func rateGrowth(p *findings.Pass, f *findings.Finding, amount, perSecond float64, watched time.Duration) {
	if watched >= findings.SettleWindow*9/10 {
		f.Severity = findings.High
		f.Say("It did not slow down in %s.", units.Duration(watched))
		return
	}
	f.Severity = findings.Medium
	f.Settle = true
	piledUp := time.Duration(min(amount/perSecond, 1e6) * float64(time.Second))
	if p.Process.Age >= longAfterStart && piledUp >= longRunning {
		f.Severity = findings.High
		f.Say("The process is %s old, and at this rate what has piled up took %s, so this is no warm-up.", units.Duration(p.Process.Age), units.Duration(piledUp))
	}
	f.Say("%s cannot prove a leak; --duration %.0fm would settle it.", units.Duration(watched), findings.SettleWindow.Minutes())
}
