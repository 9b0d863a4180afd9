package histogram

import (
	"testing"
	"time"
)

func TestQuantiles(t *testing.T) {
	var few, many Durations
	for i := range 1000 {
		many.Add(time.Duration(i+1) * time.Microsecond)
	}
	few.Add(time.Second)
	many.Merge(&few)
	if p50 := many.Quantile(0.5); p50 < 470*time.Microsecond || p50 > 535*time.Microsecond || many.Quantile(1) != time.Second || many.Count != 1001 {
		t.Errorf("p50 %v, max %v of %d", p50, many.Quantile(1), many.Count)
	}
}

func TestBucketsAreThoseOfDurations(t *testing.T) {
	for d := time.Duration(1); d < longest; d += d/7 + 1 {
		var h Durations
		h.Add(d)
		h.Add(longest)
		// HdrHistogram answers with the longest duration of a bucket.
		if got, want := BucketStart(BucketOf(d)+1)-1, h.Quantile(0.5); got != want && got < longest {
			t.Errorf("the bucket of %v ends at %v, want %v", d, got, want)
		}
	}
}

func TestAddManyIsManyAdds(t *testing.T) {
	var each, many Durations
	for length, n := range map[time.Duration]int64{time.Microsecond: 90, time.Millisecond: 10} {
		many.AddMany(length, n)
		for range n {
			each.Add(length)
		}
	}
	for _, q := range []float64{0.5, 0.99} {
		if got, want := many.Quantile(q), each.Quantile(q); got != want || many.Total != each.Total {
			t.Errorf("at %v: got %s of a total of %s; want %s of %s", q, got, many.Total, want, each.Total)
		}
	}
}
