kind: LogicalTable
metadata: {name: fct_order}
spec:
  displayName: Orders
  tableType: fact
  businessUnit: retail
  trigger: {cronExpression: "25 0 * * *"}
  primaryKey: [order_id]
  sources:
    - {name: o, table: ods_order, where: "o.order_date = '${DATE}'"}
    - {name: p, table: ods_payment, join: "p.order_id = o.id"}
  fields:
    - {name: order_id, type: BIGINT, expression: o.id}
    - {name: user_id, type: BIGINT, expression: o.user_id}
    - {name: channel, type: TEXT, expression: o.channel}
    - {name: amount, type: DOUBLE, expression: p.amount}
    - {name: fee, type: DOUBLE, expression: p.fee}
