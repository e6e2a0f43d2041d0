# The connection needs TPC-H's lineitem, orders and customer. See docs/engines.md.
projectId: 3003
defaults:
  connection: tpch
  trigger: {startDate: 1995-03-02, endDate: 1998-12-31}
