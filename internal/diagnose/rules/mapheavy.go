package rules

import (
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/units"
)

var mapHeavy = diagnose.Rule{
	Name:     "map-heavy",
	Finds:    "hashing and map iteration dominating CPU",
	PointsAt: "the map access",
	Doc: `The rule fires when maps take two fifths of the CPU, and names each function that causes a fifth. A cache that
spends less than that on its lookups is doing its job. The advice depends on whether the time goes to iterating, to growing
the table, or to hashing and probing.`,
	Needs: diagnose.CPUStacks,
	Wants: diagnose.FullCPU,
	Check: checkMaps,
}

const (
	// mapShare is "dominating": above the third that a busy cache or index spends on lookups.
	mapShare = 0.40
	// mapFunctionShare is the part of the CPU that one function must cause to be named.
	mapFunctionShare = 0.20
)

func checkMaps(e *diagnose.Evidence) (found []diagnose.Finding) {
	inMaps, whole := e.CPUIn(stacks.Maps), e.CPU.Base()
	if inMaps.Total < adviceCores || inMaps.Total < mapShare*whole {
		return nil
	}
	under := func(prefixes ...string) *diagnose.Tally {
		return e.CPUWhere(func(s diagnose.CPUSample) bool {
			return s.Activity == stacks.Maps && e.Code.Library(s.Stack).Under(prefixes...)
		})
	}
	iterating := under("runtime.mapiter", "runtime.mapIter", "internal/runtime/maps.(*Iter)")
	growing := under("runtime.hashGrow", "runtime.growWork", "internal/runtime/maps.(*table).rehash", "internal/runtime/maps.(*Map).growToTable")
	for i, site := range inMaps.Functions() {
		if i > 0 && site.Weight < mapFunctionShare*whole {
			break
		}
		f := diagnose.Finding{
			Title: "Hashing and probing a map takes most of the CPU",
			Fix:   "look up once and keep the result, use a smaller key, or index a slice if the keys are small integers",
		}
		switch function := site.At.Function; {
		case iterating.In(function) > mostly*site.Weight:
			f.Title = "Walking a map takes most of the CPU"
			f.Fix = "keep the answer up to date as the map changes, look up by key, or keep the entries in a slice, which is many times faster to walk"
		case growing.In(function) > mostly/2*site.Weight:
			f.Title = "Building and regrowing maps takes most of the CPU"
			f.Fix = "give make the final size, or keep one map and clear it"
		}
		if e.GoBefore("go1.24") {
			f.Fix += ". Go 1.24 has faster maps, too"
		}
		f.Locate(site)
		f.Say("Maps take %s of the CPU: %s at this line, and %s in its function.", units.Percent(e.CPU.Share(inMaps.Total)),
			units.Cores(inMaps.At(site.At)), units.Cores(site.Weight))
		f.Charge(e, site.Weight)
		f.Explains = func(symptom *diagnose.Finding) bool {
			return ruleIs(symptom, "gc-pressure") && symptom.Location == f.Location
		}
		found = append(found, f)
	}
	return found
}
