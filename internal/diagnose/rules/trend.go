package rules

import (
	"fmt"
	"math"
	"time"

	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

const (
	// A curve bulges when its growth slows. At slowing, the second half gains about two thirds
	// of what the first did; at stalling, a third. Between them, sampling noise is forgiven.
	slowing, stalling = 0.07, 0.17
	// stillGrowing is the least share of its mean rate that growth must have at the very end.
	stillGrowing = 0.35
	// maxSetback is the share of the total rise that one step may give back.
	maxSetback = 0.2
	// maxLeap is the share of the total rise that one of many steps may hold: more is an event, not a trend.
	maxLeap = 0.7
	// longAfterStart is an age by which caches and pools have usually filled.
	longAfterStart = 10 * time.Minute
	// longRunning is how long growth must have gone on, judging by what has piled up, to be called lasting.
	longRunning = 2 * time.Minute
)

// A trend is a quantity at several points along an axis, which is usually seconds.
type trend struct {
	at, value []float64
	// grain is the size of one sample, or of one event where values are counts.
	grain float64
}

func (t *trend) add(at, value float64) { t.at, t.value = append(t.at, at), append(t.value, value) }

func (t *trend) last() float64 { return t.value[len(t.value)-1] }
func (t *trend) rise() float64 { return t.last() - t.value[0] }
func (t *trend) span() float64 { return t.at[len(t.at)-1] - t.at[0] }
func (t *trend) rate() float64 { return t.rise() / t.span() }

// valueAt interpolates between the points.
func (t *trend) valueAt(at float64) float64 {
	for i := 1; i < len(t.at); i++ {
		if at <= t.at[i] && t.at[i] > t.at[i-1] {
			return t.value[i-1] + (t.value[i]-t.value[i-1])*(at-t.at[i-1])/(t.at[i]-t.at[i-1])
		}
	}
	return t.last()
}

// climbs reports whether the value rises overall, without a real fall on the way.
func (t *trend) climbs() bool {
	if len(t.at) < 2 || t.span() <= 0 || t.rise() <= 0 {
		return false
	}
	for i := 1; i < len(t.value); i++ {
		if t.value[i-1]-t.value[i] > maxSetback*t.rise() {
			return false
		}
	}
	return true
}

// bulge returns how far the curve lies above the straight line between its ends, on average,
// as a share of the rise: 0 for steady growth, up to 0.5 for growth that came all at once.
func (t *trend) bulge() float64 {
	area := 0.0
	for i := 1; i < len(t.at); i++ {
		area += ((t.value[i]+t.value[i-1])/2 - t.value[0]) * (t.at[i] - t.at[i-1])
	}
	return area/(t.span()*t.rise()) - 0.5
}

// lasts reports whether the value climbs throughout, though perhaps somewhat slower late than early.
func (t *trend) lasts() bool {
	if !t.climbs() {
		return false
	}
	for i := 1; i < len(t.value); i++ {
		if t.value[i]-t.value[i-1] > maxLeap*t.rise() && t.at[i]-t.at[i-1] < t.span()/2 {
			return false
		}
	}
	lastQuarter := t.last() - t.valueAt(t.at[0]+t.span()*3/4)
	return t.bulge() <= stalling && lastQuarter+math.Sqrt(t.rise()*t.grain)/2 >= stillGrowing*t.rise()/4
}

// steady reports whether the value climbs throughout, and as fast late as early.
func (t *trend) steady() bool {
	// Samples that arrive at random make a straight line bulge by this much, in one case of forty.
	chance := 2 * math.Sqrt(t.grain/(12*t.rise()))
	return t.lasts() && t.bulge() <= max(slowing, chance)
}

// rateGrowth gives a finding of steady growth its severity. A short window cannot tell a leak
// from a slow warm-up, so only age and what has already piled up can make it high.
func rateGrowth(e *diagnose.Evidence, f *diagnose.Finding, amount, perSecond float64, watched time.Duration) {
	f.Severity, f.Weight = diagnose.Medium, 0.5
	piledUp := time.Duration(min(amount/perSecond, 1e6) * float64(time.Second))
	switch {
	case watched >= diagnose.SettleWindow*9/10:
		f.Severity = diagnose.High
		f.Say("It did not slow down in %s.", units.Duration(watched))
	case e.Age >= longAfterStart && piledUp >= longRunning:
		f.Severity, f.Settle = diagnose.High, true
		f.Say("The process is %s old, and at this rate what has piled up took %s, so this is no warm-up. %s",
			units.Duration(e.Age), units.Duration(piledUp), settleAdvice(watched))
	default:
		f.Settle = true
		f.Say("%s", settleAdvice(watched))
	}
}

func settleAdvice(watched time.Duration) string {
	return fmt.Sprintf("%s cannot prove a leak; --duration %.0fm would settle it.", units.Duration(watched), diagnose.SettleWindow.Minutes())
}
