package table

import "github.com/gowhy/gowhy/internal/recording"

// switches pairs the options that a recording remembers with their flags.
func (opt *Options) switches() map[recording.Shown]*bool {
	return map[recording.Shown]*bool{
		recording.ShowArgs: &opt.Args, recording.ShowTree: &opt.Tree, recording.ShowDetailCPU: &opt.DetailCPU,
		recording.ShowMB: &opt.MB, recording.ShowPSS: &opt.PSS,
	}
}

// Shown returns the options as a recording's header holds them.
func (opt *Options) Shown() (shown recording.Shown) {
	for flag, on := range opt.switches() {
		if *on {
			shown |= flag
		}
	}
	if !opt.NoThreads {
		shown |= recording.ShowThreads
	}
	return shown
}

// OptionsOf returns the options with which topid would have printed a recording.
func OptionsOf(shown recording.Shown) Options {
	opt := Options{NoThreads: shown&recording.ShowThreads == 0}
	for flag, on := range opt.switches() {
		*on = shown&flag != 0
	}
	return opt
}
