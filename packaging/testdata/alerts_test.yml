# Cases for ../alerts.yml. In each, one series is sick, and the others look like it but must stay quiet.
rule_files: [../alerts.yml]
evaluation_interval: 1m
tests:
  - name: a leak, but not a step or a burst
    interval: 1m
    input_series:
      - { series: 'gowhy_go_goroutines{instance="a",group="sick"}', values: 100+20x300 }
      - { series: 'gowhy_go_goroutines{instance="a",group="step"}', values: 100x150 9000x150 }
      - { series: 'gowhy_go_goroutines{instance="a",group="burst"}', values: 100x250 100+900x50 }
    alert_rule_test:
      - { eval_time: 3h, alertname: GoGoroutinesLeaking }
      - eval_time: 5h
        alertname: GoGoroutinesLeaking
        exp_alerts:
          - exp_labels: { instance: a, group: sick, severity: warning }
            exp_annotations:
              summary: "sick on a has gained goroutines for three hours"
              description: "Run gowhy diagnose on it to see where they wait."

  - name: a heap at its limit, but not a peak
    interval: 1m
    input_series:
      - { series: 'gowhy_go_live_heap_limit_ratio{instance="a",group="sick"}', values: 0.95x30 }
      - { series: 'gowhy_go_live_heap_limit_ratio{instance="a",group="peak"}', values: 0.5x25 0.99x5 }
    alert_rule_test:
      - { eval_time: 9m, alertname: GoHeapNearMemoryLimit }
      - eval_time: 30m
        alertname: GoHeapNearMemoryLimit
        exp_alerts:
          - exp_labels: { instance: a, group: sick, severity: critical }
            exp_annotations:
              summary: "The live heap of sick on a is 95% of GOMEMLIMIT"
              description: "The GC runs almost without a break. Raise the limit, or run gowhy diagnose to see what holds the heap."

  - name: frequent GC, but not when it is cheap or shared among many
    interval: 1m
    input_series:
      - { series: 'gowhy_go_gc_cycles_total{instance="a",group="sick"}', values: 0+6000x30 }
      - { series: 'gowhy_go_processes{instance="a",group="sick",version="go1.26"}', values: 1x30 }
      - { series: 'gowhy_group_cpu_seconds_total{instance="a",group="sick",mode="user"}', values: 0+60x30 }
      - { series: 'gowhy_go_gc_cycles_total{instance="a",group="idle"}', values: 0+6000x30 }
      - { series: 'gowhy_go_processes{instance="a",group="idle",version="go1.26"}', values: 1x30 }
      - { series: 'gowhy_group_cpu_seconds_total{instance="a",group="idle",mode="user"}', values: 0+1x30 }
      - { series: 'gowhy_go_gc_cycles_total{instance="a",group="many"}', values: 0+6000x30 }
      - { series: 'gowhy_go_processes{instance="a",group="many",version="go1.26"}', values: 10x30 }
      - { series: 'gowhy_group_cpu_seconds_total{instance="a",group="many",mode="user"}', values: 0+60x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: GoGCTooFrequent }
      - eval_time: 30m
        alertname: GoGCTooFrequent
        exp_alerts:
          - exp_labels: { instance: a, group: sick, severity: warning }
            exp_annotations:
              summary: "sick on a collects garbage 100 times a second"
              description: "Run gowhy diagnose on it to see which lines allocate."

  - name: long waits, but not a few
    interval: 1m
    input_series:
      - { series: 'gowhy_go_sched_latency_seconds_bucket{instance="a",group="sick",le="0.008388608"}', values: 0+4500x30 }
      - { series: 'gowhy_go_sched_latency_seconds_count{instance="a",group="sick"}', values: 0+6000x30 }
      - { series: 'gowhy_go_sched_latency_seconds_bucket{instance="a",group="quick",le="0.008388608"}', values: 0+5990x30 }
      - { series: 'gowhy_go_sched_latency_seconds_count{instance="a",group="quick"}', values: 0+6000x30 }
      - { series: 'gowhy_go_sched_latency_seconds_bucket{instance="a",group="idle",le="0.008388608"}', values: 0+3x30 }
      - { series: 'gowhy_go_sched_latency_seconds_count{instance="a",group="idle"}', values: 0+6x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: GoSchedulerLatencyHigh }
      - eval_time: 30m
        alertname: GoSchedulerLatencyHigh
        exp_alerts:
          - exp_labels: { instance: a, group: sick, severity: warning }
            exp_annotations:
              summary: "In sick on a, 25% of runnable goroutines wait over 8 ms"
              description: "It has more work than CPUs, or is throttled. Run gowhy diagnose on it."

  - name: too many Ps, but only if they wait
    interval: 1m
    input_series:
      - { series: 'gowhy_go_gomaxprocs_limit_ratio{instance="a",group="sick"}', values: 8x30 }
      - { series: 'gowhy_group_cpu_wait_seconds_total{instance="a",group="sick"}', values: 0+30x30 }
      - { series: 'gowhy_go_gomaxprocs_limit_ratio{instance="a",group="idle"}', values: 8x30 }
      - { series: 'gowhy_group_cpu_wait_seconds_total{instance="a",group="idle"}', values: 0+0x30 }
      - { series: 'gowhy_go_gomaxprocs_limit_ratio{instance="a",group="fitted"}', values: 1x30 }
      - { series: 'gowhy_group_cpu_wait_seconds_total{instance="a",group="fitted"}', values: 0+30x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: GoMaxProcsAboveCPULimit }
      - eval_time: 30m
        alertname: GoMaxProcsAboveCPULimit
        exp_alerts:
          - exp_labels: { instance: a, group: sick, severity: warning }
            exp_annotations:
              summary: "GOMAXPROCS of sick on a is 8 times what its CPU limit calls for"
              description: "Its threads wait for a CPU. Set GOMAXPROCS to the limit, or build it with go 1.25 or later in go.mod."

  - name: waiting for a CPU, held against running
    interval: 1m
    input_series:
      - { series: 'gowhy_group_cpu_wait_seconds_total{instance="a",group="sick"}', values: 0+120x30 }
      - { series: 'gowhy_group_cpu_seconds_total{instance="a",group="sick",mode="user"}', values: 0+60x30 }
      - { series: 'gowhy_group_cpu_wait_seconds_total{instance="a",group="large"}', values: 0+120x30 }
      - { series: 'gowhy_group_cpu_seconds_total{instance="a",group="large",mode="user"}', values: 0+1800x30 }
      - { series: 'gowhy_group_cpu_wait_seconds_total{instance="a",group="small"}', values: 0+6x30 }
      - { series: 'gowhy_group_cpu_seconds_total{instance="a",group="small",mode="user"}', values: 0+1x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: ProcessGroupStarvedOfCPU }
      - eval_time: 30m
        alertname: ProcessGroupStarvedOfCPU
        exp_alerts:
          - exp_labels: { instance: a, group: sick, severity: warning }
            exp_annotations:
              summary: "sick on a waits for a CPU longer than it runs"
              description: "The machine is full, or the group is throttled. Run gowhy top there."

  - name: zombies that pile up
    interval: 1m
    input_series:
      - { series: 'gowhy_group_zombies{instance="a",group="sick"}', values: 500x30 }
      - { series: 'gowhy_group_zombies{instance="a",group="few"}', values: 3x30 }
    alert_rule_test:
      - { eval_time: 9m, alertname: ProcessGroupZombies }
      - eval_time: 30m
        alertname: ProcessGroupZombies
        exp_alerts:
          - exp_labels: { instance: a, group: sick, severity: warning }
            exp_annotations:
              summary: "500 exited processes of sick on a have not been waited for"
              description: "Each holds a pid. The tree in gowhy top shows their parent."

  - name: an exporter that is down, but not one that restarts
    interval: 1m
    input_series:
      - { series: 'up{job="gowhy",instance="a"}', values: 0x10 }
      - { series: 'up{job="gowhy",instance="b"}', values: 1x8 0 0 }
      - { series: 'up{job="node",instance="a"}', values: 0x10 }
    alert_rule_test:
      - { eval_time: 4m, alertname: GowhyExporterDown }
      - eval_time: 10m
        alertname: GowhyExporterDown
        exp_alerts:
          - exp_labels: { instance: a, job: gowhy, severity: warning }
            exp_annotations:
              summary: "gowhy exporter on a cannot be scraped"
              description: "No other gowhy alert can fire for that machine."

  - name: no room for groups
    interval: 1m
    input_series:
      - { series: 'gowhy_exporter_crowded_processes{instance="a"}', values: 7x40 }
      - { series: 'gowhy_exporter_crowded_processes{instance="b"}', values: 0x40 }
    alert_rule_test:
      - { eval_time: 9m, alertname: GowhyExporterOutOfGroups }
      - eval_time: 40m
        alertname: GowhyExporterOutOfGroups
        exp_alerts:
          - exp_labels: { instance: a, severity: info }
            exp_annotations:
              summary: "gowhy exporter on a has no room for the groups of 7 processes"
              description: "They are counted as (other). Raise --max-groups, or join groups with --group."
