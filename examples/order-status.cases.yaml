# With no AWS account: a2a-cdk eval examples/order-status.cases.yaml examples/order-status.ts
version: 1
cases:
  - name: Tells the status of an order
    turns:
      - send: A-1001
        expect:
          text: 'Order A-1001: shipped'
          tools: []
      - send: A-1002
        expect:
          matches: '/processing|delivered/i'
          notContains: shipped

  - name: Says so when there is no such order
    repeat: 2
    turns:
      - send: A-9999
        expect:
          contains: [A-9999, not found]
