kind: LogicalTable
metadata: {name: dws_user}
spec:
  displayName: User summary
  tableType: summary
  businessUnit: retail
  trigger: {cronExpression: "30 0 * * *"}
  primaryKey: [user_id]
  fields:
    - {name: orders_1d, atomicMetric: order_count, period: 1d, priority: 2}
    - {name: pay_7d, atomicMetric: pay_amount, period: 7d, owner: finance, priority: 3}
    - {name: pay_app_7d, atomicMetric: pay_amount, businessFilter: app, period: 7d, owner: growth, priority: 1}
