groups:
  - name: gpukeel
    rules:
      - alert: GpuHardwareFault
        expr: gpukeel_doctor_finding{severity="fault",id=~"ecc-errors|fabric-link-down|gpu-not-responding|nvidia-xid|overheating|pcie-link-degraded"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.id }}; run gpukeel doctor there"
      - alert: GpuNotAnswering
        expr: gpukeel_reading_absent{metric="power",reason=~"timed_out|gone|in_reset"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }}: {{ $labels.reason }}"
      - alert: GpuMissing
        expr: gpukeel_gpus_with_driver < max_over_time(gpukeel_gpus_with_driver[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has fewer GPUs than it had"
      - alert: GpuTooHot
        expr: avg_over_time(gpukeel_throttle_thermal[10m]) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Heat slows GPU {{ $labels.gpu }} of {{ $labels.instance }}"
      - alert: GpuEnergyIncomplete
        expr: rate(gpukeel_energy_unmeasured_seconds_total[10m]) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Energy of GPU {{ $labels.gpu }} of {{ $labels.instance }} is missing from the total"
