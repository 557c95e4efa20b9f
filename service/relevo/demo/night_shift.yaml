# More schedules for the demo, so that its planner has collisions to show on any day of the week.

queues:
  - {name: reconciliation, description: Matches the bank's statements with the ledger}
  - {name: stock, description: Counts the stock and corrects the ERP}

schedules:
  - name: bank-reconciliation
    description: Yesterday's statements, before the office opens
    queue: reconciliation
    timing: {kind: daily, times: ["04:00"], timezone: Europe/Madrid}
    estimate_seconds: 7800

  - name: stock-count
    description: Before the first shift
    queue: stock
    timing: {kind: daily, times: ["03:30"], timezone: Europe/Madrid}
    estimate_seconds: 6600

  - name: sales-report
    description: Sales so far, for the shops' managers
    queue: reports
    data: {report: daily-sales}
    timing: {kind: daily, times: ["06:40", "20:00"], timezone: Europe/Madrid}
    estimate_seconds: 4200
