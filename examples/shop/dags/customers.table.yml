kind: LogicalTable
metadata: {name: customers}
spec:
  tableType: dimension
  description: Everyone who had signed up by the business date, with what they had ordered.
  connection: shop
  trigger: {cronExpression: "0 2 * * *", startDate: 2026-03-02}
  primaryKey: customer_id
  sql: |
    select
      c.id as customer_id,
      c.name,
      min(o.ordered_on) as first_order,
      max(o.ordered_on) as latest_order,
      count(o.order_id) as order_count,
      sum(o.amount) as lifetime_value
    from raw_customers c
    left join orders o on o.customer_id = c.id
    where c.signed_up_on <= date('${DATE}')
    group by c.id, c.name
  fields:
    - {name: name, tests: notNull}
  tests:
    - minRows: 1
    - first_order <= latest_order
