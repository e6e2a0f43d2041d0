kind: Pipeline
metadata: {name: user_snapshot}
spec:
  displayName: User snapshot
  trigger: {cronExpression: "15 0 * * *"}
  parameters:
    - {name: users, default: 40, description: How many users to generate.}
  dataOutputs: [ods_user]
  activities:
    - name: load_users
      type: sql
      sql: |
        CREATE TABLE IF NOT EXISTS ods_user (id BIGINT, email TEXT, region TEXT, snapshot_date TEXT);
        DELETE FROM ods_user WHERE snapshot_date = '${DATE}';
        INSERT INTO ods_user
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {{users}})
        SELECT i, 'user' || i || '@example.com', CASE i % 2 WHEN 0 THEN 'north' ELSE 'south' END, '${DATE}' FROM n;
