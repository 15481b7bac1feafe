# Alerts for a job under `memwhy run --metrics`. List this file under rule_files.
groups:
  - name: memwhy
    rules:
      - alert: MemoryLimitWithinAnHour
        expr: memwhy_time_to_limit_seconds < 3600 or memwhy_device_time_to_full_seconds < 3600
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} runs out of memory in {{ $value | humanizeDuration }}"
      - alert: MemoryKeepsGrowing
        expr: memwhy_finding_growth_bytes_per_second * 3600 > 100 * 1024 * 1024
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.cause }}{{ with $labels.site }} at {{ . }}{{ end }} grows by {{ $value | humanize1024 }}B an hour"
