kind: LogicalTable
metadata: {name: orders}
spec:
  tableType: fact
  description: Every order up to the business date, with what was paid for it by each method.
  connection: shop
  trigger: {cronExpression: "0 2 * * *", startDate: 2026-03-02}
  primaryKey: order_id
  variables: {methods: card transfer voucher}
  sql: |
    with paid as (
      select
        order_id,
        {% for method in methods.split() %}
        sum(case when method = '{{ method }}' then cents else 0 end) / 100.0 as {{ method }}_amount,
        {% endfor %}
        sum(cents) / 100.0 as amount
      from raw_payments
      group by order_id
    )
    select
      o.id as order_id,
      o.customer_id,
      o.ordered_on,
      o.status,
      {% for method in methods.split() %}
      paid.{{ method }}_amount,
      {% endfor %}
      paid.amount
    from raw_orders o
    left join paid on paid.order_id = o.id
    where o.ordered_on <= date('${DATE}')
  fields:
    - name: customer_id
      tests: [notNull, {references: raw_customers.id}]
    - name: status
      tests: [{acceptedValues: [placed, shipped, delivered, returned]}]
    - name: amount
      description: In euros. NULL until the first payment.
      tests: ["amount >= 0"]
  tests:
    - abs(amount - card_amount - transfer_amount - voucher_amount) < 0.005
