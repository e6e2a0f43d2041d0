kind: LogicalTable
metadata: {name: dws_segment}
spec:
  displayName: Market segments
  tableType: summary
  trigger: {cronExpression: "0 3 * * *"}
  primaryKey: [segment]
  fields:
    - {name: customers_1d, atomicMetric: customers}
    - {name: revenue_7d, atomicMetric: revenue, period: 7d}
    - {name: urgent_revenue_7d, atomicMetric: revenue, businessFilter: urgent, period: 7d}
