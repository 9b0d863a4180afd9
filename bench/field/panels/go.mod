module example.com/field/panels

go 1.26

require (
	example.com/field/harness v0.0.0
	github.com/prometheus/client_golang v0.9.3
	github.com/prometheus/common v0.4.1
)

replace example.com/field/harness => ../harness
