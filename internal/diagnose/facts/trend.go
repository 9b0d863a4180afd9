package facts

import "math"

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
)

// A Trend is a quantity at several points along an axis, which is usually seconds.
type Trend struct {
	at, value []float64
	// Grain is the size of one sample, or of one event where values are counts.
	Grain float64
}

// Add appends a point.
func (t *Trend) Add(at, value float64) {
	t.at = append(t.at, at)
	t.value = append(t.value, value)
}

// Len returns the number of points. The methods below need at least one.
func (t *Trend) Len() int { return len(t.at) }

// First returns the first value.
func (t *Trend) First() float64 { return t.value[0] }

// Last returns the last value.
func (t *Trend) Last() float64 { return t.value[len(t.value)-1] }

// Rise returns the last value less the first.
func (t *Trend) Rise() float64 { return t.Last() - t.First() }

// Span returns the length of the axis.
func (t *Trend) Span() float64 { return t.at[len(t.at)-1] - t.at[0] }

// Rate returns the rise for each unit of the axis.
func (t *Trend) Rate() float64 { return t.Rise() / t.Span() }

// valueAt interpolates between the points.
func (t *Trend) valueAt(at float64) float64 {
	for i := 1; i < len(t.at); i++ {
		if at <= t.at[i] && t.at[i] > t.at[i-1] {
			return t.value[i-1] + (t.value[i]-t.value[i-1])*(at-t.at[i-1])/(t.at[i]-t.at[i-1])
		}
	}
	return t.Last()
}

// climbs reports whether the value rises overall, without a real fall on the way.
func (t *Trend) climbs() bool {
	if len(t.at) < 2 || t.Span() <= 0 || t.Rise() <= 0 {
		return false
	}
	for i := 1; i < len(t.value); i++ {
		if t.value[i-1]-t.value[i] > maxSetback*t.Rise() {
			return false
		}
	}
	return true
}

// bulge returns how far the curve lies above the straight line between its ends, on average,
// as a share of the rise: 0 for steady growth, up to 0.5 for growth that came all at once.
func (t *Trend) bulge() float64 {
	area := 0.0
	for i := 1; i < len(t.at); i++ {
		area += ((t.value[i]+t.value[i-1])/2 - t.value[0]) * (t.at[i] - t.at[i-1])
	}
	return area/(t.Span()*t.Rise()) - 0.5
}

// Lasts reports whether the value climbs throughout, though perhaps somewhat slower late than early.
func (t *Trend) Lasts() bool {
	if !t.climbs() {
		return false
	}
	for i := 1; i < len(t.value); i++ {
		if t.value[i]-t.value[i-1] > maxLeap*t.Rise() && t.at[i]-t.at[i-1] < t.Span()/2 {
			return false
		}
	}
	lastQuarter := t.Last() - t.valueAt(t.at[0]+t.Span()*3/4)
	return t.bulge() <= stalling && lastQuarter+math.Sqrt(t.Rise()*t.Grain)/2 >= stillGrowing*t.Rise()/4
}

// Steady reports whether the value climbs throughout, and as fast late as early.
func (t *Trend) Steady() bool {
	// Samples that arrive at random make a straight line bulge by this much, in one case of forty.
	chance := 2 * math.Sqrt(t.Grain/(12*t.Rise()))
	return t.Lasts() && t.bulge() <= max(slowing, chance)
}
