# A pipeline in DataLeap's spelling: a wait on a pipeline, on an activity, and on a mix of both.
apiVersion: newide.studio.dataleap.volc/v1
kind: Pipeline
metadata:
  name: report
  projectId: 9
spec:
  runAs: {type: user}
  schedulingResourceGroupName: shared
  trigger:
    type: scheduled
    frequency: daily
    cronExpression: "30 5 * * *"
  parameters:
    - {name: dt, default: "${date}"}
  activities:
    - name: whole_pipeline
      type: checker
      checkIntervalInSeconds: 60
      maxCheckTimes: 120
      dependsOn:
        pipelines:
          - name: orders
            projectId: 12345
            offsetsType: NEAREST
            offsets:
              - 0
      position:
        x: "200"
        y: "100"
    - name: one_activity
      type: checker
      dependsOn:
        externalActivities:
          - pipelineName: orders
            name: transform
            projectId: 12345
            offsetsType: NEAREST
            offsets:
              - 0
    - name: mixed
      type: checker
      checkIntervalInSeconds: 120
      maxCheckTimes: 90
      dependsOn:
        pipelines:
          - {name: orders, projectId: 123, offsetsType: NEAREST, offsets: [0]}
          - {name: users, offsetsType: NEAREST, offsets: [0]}
        externalActivities:
          - {pipelineName: traffic, name: aggregate, projectId: 456, offsetsType: NEAREST, offsets: [0]}
    - name: build
      type: sql
      source: workspace
      engineType: spark
      engineQueue: default
      connection: warehouse
      sql: SELECT '{{dt}}'
      dependsOn:
        activities:
          - name: mixed
