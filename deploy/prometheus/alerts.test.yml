# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a restart is no outage
    interval: 1m
    input_series:
      - { series: 'up{job="senod"}', values: 1 0 1 0 0 0 }
    alert_rule_test:
      - { eval_time: 1m, alertname: SenodDown }
      - eval_time: 5m
        alertname: SenodDown
        exp_alerts:
          - exp_labels: { job: senod, severity: critical }
            exp_annotations: { summary: "senod does not answer." }

  - name: a daemon that nobody scrapes is down
    interval: 1m
    alert_rule_test:
      - eval_time: 5m
        alertname: SenodDown
        exp_alerts:
          - exp_labels: { job: senod, severity: critical }
            exp_annotations: { summary: "senod does not answer." }

  - name: each reason of /health raises one alert
    interval: 1m
    input_series:
      - { series: 'senod_alert{reason="disk_full"}', values: 0 1x5 }
      - { series: 'senod_alert{reason="jobs_waiting"}', values: 0 1x5 }
      - { series: 'senod_alert{reason="broker_unreachable"}', values: 0 1 0x4 }
      - { series: 'senod_alert{reason="cases_waiting"}', values: 0 1x5 }
    alert_rule_test:
      - { eval_time: 0m, alertname: SenodRefusesImages }
      - { eval_time: 0m, alertname: SenodNeedsAPerson }
      - { eval_time: 1m, alertname: SenodStalled }
      - eval_time: 1m
        alertname: SenodRefusesImages
        exp_alerts:
          - exp_labels: { reason: disk_full, severity: critical }
            exp_annotations: { summary: "The disk is down to its reserve." }
      - eval_time: 4m
        alertname: SenodStalled
        exp_alerts:
          - exp_labels: { reason: jobs_waiting, severity: critical }
            exp_annotations: { summary: "Results are held up: jobs_waiting." }
      - eval_time: 4m
        alertname: SenodNeedsAPerson
        exp_alerts:
          - exp_labels: { reason: cases_waiting, severity: warning }
            exp_annotations: { summary: "See senod status: cases_waiting." }

  - name: a disk is judged on a whole day
    interval: 5m
    input_series:
      - { series: 'senod_disk_room_bytes{instance="filling"}', values: 1000-1x400 }
      - { series: 'senod_disk_room_bytes{instance="roomy"}', values: 9000-1x400 }
    alert_rule_test:
      - { eval_time: 20h, alertname: SenodDiskFilling }
      - eval_time: 26h
        alertname: SenodDiskFilling
        exp_alerts:
          - exp_labels: { instance: filling, severity: warning }
            exp_annotations: { summary: "At the last day's rate, the disk is full within three days." }

  - name: refusals and failures count, and what senod mends by itself does not
    interval: 1m
    input_series:
      - { series: 'senod_objects_total{event="image_refused", reason="study_full"}', values: 0 1x70 }
      - { series: 'senod_objects_total{event="object_ignored", reason="other_class"}', values: 0+9x70 }
      - { series: 'senod_rejections_total{reason="not_allowed"}', values: 0+2x70 }
      - { series: 'senod_rejections_total{reason="tls_failed"}', values: 0 1x70 }
      - { series: 'senod_job_attempts_total{outcome="failed"}', values: 0 1x70 }
      - { series: 'senod_job_attempts_total{outcome="retried"}', values: 0+1x70 }
      - { series: 'senod_delivery_failures_total{destination="pacs", reason="class_refused"}', values: 0 1x70 }
      - { series: 'senod_delivery_failures_total{destination="pacs", reason="unreachable"}', values: 0+1x70 }
    alert_rule_test:
      - eval_time: 10m
        alertname: SenodObjectsRefused
        exp_alerts:
          - exp_labels: { event: image_refused, reason: study_full, severity: warning }
            exp_annotations: { summary: "A sender got a failure status: study_full." }
      - eval_time: 10m
        alertname: SenodSendersRejected
        exp_alerts:
          - exp_labels: { reason: not_allowed, severity: warning }
            exp_annotations: { summary: "Senders are turned away: not_allowed." }
      - eval_time: 10m
        alertname: SenodJobsFailing
        exp_alerts:
          - exp_labels: { outcome: failed, severity: warning }
            exp_annotations: { summary: "A job crashed or lost its worker on every attempt." }
      - eval_time: 10m
        alertname: SenodResultsRefused
        exp_alerts:
          - exp_labels: { destination: pacs, reason: class_refused, severity: warning }
            exp_annotations: { summary: "A result cannot go to pacs: class_refused." }
      - { eval_time: 65m, alertname: SenodObjectsRefused }
      - { eval_time: 65m, alertname: SenodJobsFailing }

  - name: a pause is not forgotten
    interval: 5m
    input_series:
      - { series: 'senod_paused{destination="pacs"}', values: 1x400 }
    alert_rule_test:
      - { eval_time: 23h, alertname: SenodDestinationPaused }
      - eval_time: 25h
        alertname: SenodDestinationPaused
        exp_alerts:
          - exp_labels: { destination: pacs, severity: warning }
            exp_annotations: { summary: "pacs has been paused for a day." }

  - name: a certificate is announced a month ahead
    interval: 5m
    input_series:
      - { series: 'senod_certificate_left_seconds{setting="http.tls.certificate"}', values: 2593000-300x10 }
    alert_rule_test:
      - { eval_time: 10m, alertname: SenodCertificateExpiring }
      - eval_time: 30m
        alertname: SenodCertificateExpiring
        exp_alerts:
          - exp_labels: { setting: http.tls.certificate, severity: warning }
            exp_annotations: { summary: "http.tls.certificate has less than 30 days left." }
