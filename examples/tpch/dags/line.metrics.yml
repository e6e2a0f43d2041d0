kind: Metrics
metadata: {name: line_metrics}
spec:
  table: fct_line
  atomicMetrics:
    - {name: revenue, type: "DECIMAL(18, 6)", expression: sum(revenue)}
    - {name: customers, type: BIGINT, expression: count(distinct customer_id)}
  businessFilters:
    - {name: urgent, condition: "priority IN ('1-URGENT', '2-HIGH')"}
