# Six example schedules, with their queues and a calendar. Load them with `relevo apply schedules.yaml`.

queues:
  - {name: billing, description: Month-end billing runs}
  - {name: erp-sync, description: Brings orders and stock over from the ERP}
  - {name: backups, description: Database backups}
  - name: order-processing
    description: Urgent and express orders go first
    priority_rules:
      - {field: order_type, equals: urgent, priority: critical}
      - {field: order_type, equals: express, priority: high}
      - {field: order_type, equals: bulk, priority: low}
    aging: {every_seconds: 1800, up_to: high}
  - {name: health-checks, description: Probes of the systems that robots depend on}
  - {name: reports, description: Reports that go out by mail}

calendars:
  - name: Madrid city
    description: National and regional holidays, and the city's own two. The council can move those; check each year.
    country: ES
    subdivision: MD
    extra_holidays:
      - {date: 05-15, name: San Isidro}
      - {date: 11-09, name: La Almudena}

schedules:
  - name: month-end-billing
    description: Bills on the last day of the month on which both the office and the banks are open
    queue: billing
    data: {mode: full}
    priority: critical
    timing:
      kind: monthly
      working_days: [-1]
      times: ["23:00"]
      timezone: Europe/Madrid
      calendar: {country: ES, subdivision: MD, market: XECB}
    estimate_seconds: 5400
    services: [{name: erp}, {name: database}, {name: mail_send, account: billing}]

  - name: erp-sync
    description: Every 15 minutes in office hours, backing off while the ERP is down
    queue: erp-sync
    timing:
      kind: interval
      every_seconds: 900
      from: "08:00"
      to: "18:00"
      timezone: Europe/Madrid
      calendar: Madrid city
    concurrency: {when_busy: skip}
    retry:
      max_retries: 4
      backoff: {kind: exponential, delay_seconds: 30, max_seconds: 300}
    estimate_seconds: 240
    services: [{name: erp}]

  - name: nightly-backup
    description: Stopped if it takes over two hours
    queue: backups
    data: {target: main}
    timing: {kind: daily, times: ["23:30"], timezone: Europe/Madrid}
    timeout_seconds: 7200
    estimate_seconds: 2700
    services: [{name: database}]

  - name: express-orders
    description: The queue's rules make these runs high priority, from their order type
    queue: order-processing
    data: {order_type: express}
    timing: {kind: cron, expression: "5,35 7-21 * * mon-sat", timezone: Europe/Madrid}
    concurrency: {limit: 3}
    estimate_seconds: 300
    services: [{name: warehouse}]

  - name: health-check
    description: Every two minutes by day. A late check is of no use, so it is dropped
    queue: health-checks
    timing: {kind: interval, every_seconds: 120, from: "08:00", to: "18:00", timezone: Europe/Madrid}
    concurrency: {when_busy: skip}
    catch_up: none
    grace_seconds: 60
    timeout_seconds: 30
    estimate_seconds: 5
    history_days: 30

  - name: monday-report
    description: Moves to the next working day when Monday is a holiday
    queue: reports
    data: {report: weekly-sales}
    timing:
      kind: weekly
      weekdays: [mon]
      times: ["08:00"]
      timezone: Europe/Madrid
      calendar: Madrid city
      on_holiday: next
    estimate_seconds: 720
    services: [{name: erp}, {name: mail_send, account: ops}]
