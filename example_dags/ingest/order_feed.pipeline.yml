# An hourly feed that fires four times a day. Each firing generates the six hours up to its business hour.
kind: Pipeline
metadata: {name: order_feed}
spec:
  displayName: Order feed
  trigger: {cronExpression: "10 */6 * * *"}
  dataOutputs: [ods_order, ods_payment]
  activities:
    - name: load_orders
      type: sql
      sql: |
        CREATE TABLE IF NOT EXISTS ods_order (
          id BIGINT, user_id BIGINT, channel TEXT, order_date TEXT, batch TEXT
        );
        CREATE TABLE IF NOT EXISTS ods_payment (order_id BIGINT, amount DOUBLE, fee DOUBLE, batch TEXT);
        DELETE FROM ods_order WHERE batch = '${yyyyMMddHH}';
        DELETE FROM ods_payment WHERE batch = '${yyyyMMddHH}';

        INSERT INTO ods_order
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20 + ${date} % 7 + ${HOUR})
        SELECT ${yyyyMMddHH} * 100 + i, (i * 7 + ${date}) % 40 + 1,
               CASE i % 3 WHEN 0 THEN 'web' ELSE 'app' END, '${DATE}', '${yyyyMMddHH}'
        FROM n;

        INSERT INTO ods_payment
        SELECT id, 10 + id % 89, 0.5, batch FROM ods_order WHERE batch = '${yyyyMMddHH}' AND id % 10 > 0;
