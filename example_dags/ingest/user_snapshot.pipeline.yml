kind: Pipeline
metadata: {name: user_snapshot}
spec:
  displayName: User snapshot
  trigger: {cronExpression: "15 0 * * *"}
  batch: 92
  parameters:
    - {name: users, default: 40, description: How many users to generate.}
  dataOutputs: [ods_user]
  activities:
    - name: load_users
      type: sql
      sql: |
        CREATE TABLE IF NOT EXISTS ods_user (id BIGINT, email TEXT, region TEXT, snapshot_date TEXT);
        DELETE FROM ods_user WHERE snapshot_date BETWEEN '${from.DATE}' AND '${to.DATE}';
        INSERT INTO ods_user
        WITH RECURSIVE
          days(day) AS (SELECT '${from.DATE}' UNION ALL SELECT date(day, '+1 day') FROM days WHERE day < '${to.DATE}'),
          n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {{users}})
        SELECT i, 'user' || i || '@example.com', CASE i % 2 WHEN 0 THEN 'north' ELSE 'south' END, day FROM days, n;
