kind: LogicalTable
metadata: {name: fct_line}
spec:
  displayName: Shipped lines
  tableType: fact
  trigger: {cronExpression: "0 2 * * *"}
  primaryKey: [order_id, line]
  sources:
    - {name: l, table: lineitem, where: "l.l_shipdate = DATE '${DATE}'"}
    - {name: o, table: orders, join: "o.o_orderkey = l.l_orderkey"}
    - {name: c, table: customer, join: "c.c_custkey = o.o_custkey"}
  fields:
    - {name: order_id, type: BIGINT, expression: l.l_orderkey}
    - {name: line, type: INTEGER, expression: l.l_linenumber}
    - {name: ship_mode, type: TEXT, expression: l.l_shipmode}
    - {name: revenue, type: "DECIMAL(18, 6)", expression: l.l_extendedprice * (1 - l.l_discount)}
    - {name: customer_id, type: BIGINT, expression: o.o_custkey}
    - {name: priority, type: TEXT, expression: o.o_orderpriority}
    - {name: segment, type: TEXT, expression: c.c_mktsegment}
