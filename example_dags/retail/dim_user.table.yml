kind: LogicalTable
metadata: {name: dim_user}
spec:
  displayName: 用户维度
  tableType: dimension
  businessUnit: retail
  trigger: {cronExpression: "20 0 * * *"}
  primaryKey: [user_id]
  sources:
    - {name: u, table: ods_user, where: "u.snapshot_date = '${DATE}'"}
  fields:
    - {name: user_id, type: BIGINT, expression: u.id}
    - {name: email, type: TEXT, expression: u.email}
    - {name: region, type: TEXT, expression: u.region}
