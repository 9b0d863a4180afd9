module example.com/field/panels

go 1.26

require (
	example.com/field/harness v0.0.0
	github.com/prometheus/client_golang v0.9.4
	github.com/prometheus/common v0.4.1
)

require (
	github.com/json-iterator/go v1.1.6 // indirect
	github.com/modern-go/concurrent v0.0.0-20180306012644-bacd9c7ef1dd // indirect
	github.com/modern-go/reflect2 v1.0.1 // indirect
)

replace example.com/field/harness => ../harness
