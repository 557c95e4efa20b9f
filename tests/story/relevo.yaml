folders:
  - path: Finance
  - path: Payroll

queues:
  - name: supplier-invoices
    folder: Finance
    unique_references: true
    encrypted: true
    retry:
      max_retries: 3
      abandoned: true
      backoff: {kind: exponential, delay_seconds: 1}
    sla: {seconds: 28800}
    breaker: {failures: 5, probe_seconds: 1}
    schemas:
      data:
        type: object
        required: [supplier, amount]
        properties:
          supplier: {type: string}
          amount: {type: number, exclusiveMinimum: 0}
          issued: {type: string, format: date}
          cost_centre: {type: string}
  - name: jobs
    folder: Finance
  - name: salaries
    folder: Payroll

schedules:
  - name: bank-statement
    folder: Finance
    queue: jobs
    timing: {kind: once, in_seconds: 5, timezone: Europe/Madrid}
    catch_up: none
    grace_seconds: 1
  - name: erp-backup
    folder: Finance
    queue: jobs
    timing: {kind: daily, times: [22:30], timezone: Europe/Madrid, start: 2050-01-01}
    estimate_seconds: 2400
    services: [{name: erp}]
