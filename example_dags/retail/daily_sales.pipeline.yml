kind: Pipeline
metadata: {name: daily_sales}
spec:
  displayName: Daily sales report
  trigger: {cronExpression: "40 0 * * *"}
  deadline: "08:00"
  batch: 92
  activities:
    - name: wait_for_inputs
      type: checker
      dependsOn:
        pipelines:
          - {name: fct_order, offsetsType: NEAREST, offsets: [0]}
          - {name: dim_user}
        externalActivities:
          # With no offsets: every firing of the hourly feed within the business date.
          - {pipelineName: order_feed, name: load_orders, projectId: 1001}
      position: {x: "0", y: "0"}
    - name: build_report
      type: sql
      path: sql/daily_sales.sql
      dependsOn: {activities: [wait_for_inputs]}
      position: {x: "200", y: "0"}
