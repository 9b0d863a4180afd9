# Example alerts for gowhy exporter. They are meant to stay quiet on a healthy machine; tune them to yours.
# Only GowhyExporterDown depends on the name of the scrape job.
groups:
  - name: gowhy-go
    rules:
      # The lowest count of an hour passes over bursts, and three rises in a row pass over a step in the load.
      - alert: GoGoroutinesLeaking
        expr: |
          min_over_time(gowhy_go_goroutines[1h]) > min_over_time(gowhy_go_goroutines[1h] offset 1h) + 500
          and min_over_time(gowhy_go_goroutines[1h] offset 1h) > min_over_time(gowhy_go_goroutines[1h] offset 2h) + 500
          and min_over_time(gowhy_go_goroutines[1h] offset 2h) > min_over_time(gowhy_go_goroutines[1h] offset 3h) + 500
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} on {{ $labels.instance }} has gained goroutines for three hours"
          description: "Run gowhy diagnose on it to see where they wait."

      - alert: GoHeapNearMemoryLimit
        expr: gowhy_go_live_heap_limit_ratio > 0.9
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The live heap of {{ $labels.group }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} of GOMEMLIMIT"
          description: "The GC runs almost without a break. Raise the limit, or run gowhy diagnose to see what holds the heap."

      # A program with a tiny heap can collect often at no cost, so it must be busy too.
      - alert: GoGCTooFrequent
        expr: |
          rate(gowhy_go_gc_cycles_total[5m]) / sum without (version) (gowhy_go_processes) > 50
          and sum without (mode) (rate(gowhy_group_cpu_seconds_total[5m])) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} on {{ $labels.instance }} collects garbage {{ $value | humanize }} times a second"
          description: "Run gowhy diagnose on it to see which lines allocate."

      # The bucket ends at 8.4 ms. The second line passes over programs that hardly run.
      - alert: GoSchedulerLatencyHigh
        expr: |
          1 - rate(gowhy_go_sched_latency_seconds_bucket{le="0.008388608"}[5m])
            / ignoring (le) rate(gowhy_go_sched_latency_seconds_count[5m]) > 0.05
          and rate(gowhy_go_sched_latency_seconds_count[5m]) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "In {{ $labels.group }} on {{ $labels.instance }}, {{ $value | humanizePercentage }} of runnable goroutines wait over 8 ms"
          description: "It has more work than CPUs, or is throttled. Run gowhy diagnose on it."

      - alert: GoMaxProcsAboveCPULimit
        expr: gowhy_go_gomaxprocs_limit_ratio >= 2 and rate(gowhy_group_cpu_wait_seconds_total[5m]) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "GOMAXPROCS of {{ $labels.group }} on {{ $labels.instance }} is {{ $value | humanize }} times what its CPU limit calls for"
          description: "Its threads wait for a CPU. Set GOMAXPROCS to the limit, or build it with go 1.25 or later in go.mod."

  - name: gowhy-processes
    rules:
      - alert: ProcessGroupStarvedOfCPU
        expr: |
          rate(gowhy_group_cpu_wait_seconds_total[5m]) > 0.5
          and rate(gowhy_group_cpu_wait_seconds_total[5m]) > sum without (mode) (rate(gowhy_group_cpu_seconds_total[5m]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} on {{ $labels.instance }} waits for a CPU longer than it runs"
          description: "The machine is full, or the group is throttled. Run gowhy top there."

      - alert: ProcessGroupZombies
        expr: gowhy_group_zombies > 100
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} exited processes of {{ $labels.group }} on {{ $labels.instance }} have not been waited for"
          description: "Each holds a pid. The tree in gowhy top shows their parent."

  - name: gowhy-exporter
    rules:
      - alert: GowhyExporterDown
        expr: up{job="gowhy"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "gowhy exporter on {{ $labels.instance }} cannot be scraped"
          description: "No other gowhy alert can fire for that machine."

      - alert: GowhyExporterOutOfGroups
        expr: gowhy_exporter_crowded_processes > 0
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "gowhy exporter on {{ $labels.instance }} has no room for the groups of {{ $value }} processes"
          description: "They are counted as (other). Raise --max-groups, or join groups with --group."
