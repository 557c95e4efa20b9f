# The demo's queues, in the form that `relevo apply` reads.
queues:
  - name: invoices
    description: Suppliers' invoices, to be posted to the ERP
    labels: [finance]
    unique_references: true
    encrypted: true
    retry:
      max_retries: 3
      abandoned: true
      never_codes: ["401"]
      backoff: {kind: exponential, delay_seconds: 1}
    schemas:
      data:
        type: object
        required: [Supplier, Amount]
        properties:
          Supplier: {type: string}
          Amount: {type: number, exclusiveMinimum: 0}
          CostCentre: {type: string}
          InvoiceDate: {type: string, format: date}
      output:
        type: object
        required: [erp_number]
        properties:
          erp_number: {type: string}

  - name: refunds
    description: Customers' refunds, promised within ten minutes
    labels: [finance, customers]
    order: deadline
    timeout_seconds: 60
    retry: {max_retries: 2}
    sla: {seconds: 600, risk_seconds: 300}
