# docs/runbook.md says what to do about each. The waiting times are senod's own, from [alerts] in its settings.
groups:
  - name: senod
    rules:
      - alert: SenodDown
        expr: up{job="senod"} == 0 or absent(up{job="senod"})
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "senod does not answer." }

      - alert: SenodRefusesImages
        expr: senod_alert{reason="disk_full"} == 1
        labels: { severity: critical }
        annotations: { summary: "The disk is down to its reserve." }

      - alert: SenodStalled
        expr: senod_alert{reason=~"broker_unreachable|jobs_waiting|deliveries_waiting|step_failing"} == 1
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "Results are held up: {{ $labels.reason }}." }

      - alert: SenodNeedsAPerson
        expr: senod_alert{reason!~"disk_full|broker_unreachable|jobs_waiting|deliveries_waiting|step_failing"} == 1
        labels: { severity: warning }
        annotations: { summary: "See senod status: {{ $labels.reason }}." }

      - alert: SenodDiskFilling
        expr: predict_linear(senod_disk_room_bytes[1d], 3 * 86400) < 0 and senod_disk_room_bytes offset 1d
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "At the last day's rate, the disk is full within three days." }

      - alert: SenodObjectsRefused
        expr: increase(senod_objects_total{event="image_refused", reason!="disk_full"}[1h]) > 0
        labels: { severity: warning }
        annotations: { summary: "A sender got a failure status: {{ $labels.reason }}." }

      - alert: SenodSendersRejected
        expr: increase(senod_rejections_total[1h]) > 5
        labels: { severity: warning }
        annotations: { summary: "Senders are turned away: {{ $labels.reason }}." }

      - alert: SenodJobsFailing
        expr: increase(senod_job_attempts_total{outcome="failed"}[1h]) > 0
        labels: { severity: warning }
        annotations: { summary: "A job crashed or lost its worker on every attempt." }

      - alert: SenodResultsRefused
        expr: increase(senod_delivery_failures_total{reason=~"refused|class_refused|result_unreadable"}[2h]) > 0
        labels: { severity: warning }
        annotations: { summary: "A result cannot go to {{ $labels.destination }}: {{ $labels.reason }}." }

      - alert: SenodCertificateExpiring
        expr: senod_certificate_left_seconds < 30 * 86400
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.setting }} has less than 30 days left." }

      - alert: SenodDestinationPaused
        expr: senod_paused == 1
        for: 24h
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.destination }} has been paused for a day." }
