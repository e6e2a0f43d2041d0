kind: Metrics
metadata: {name: order_metrics}
spec:
  table: fct_order
  atomicMetrics:
    - {name: pay_amount, type: DOUBLE, expression: sum(amount)}
    - {name: order_count, type: BIGINT, expression: count(*)}
  businessFilters:
    - {name: app, condition: "channel = 'app'"}
