# An hourly feed that fires four times a day. Each firing generates the six hours up to its business hour.
kind: Pipeline
metadata: {name: order_feed}
spec:
  displayName: Order feed
  trigger: {cronExpression: "10 */6 * * *"}
  batch: 400  # a backfill may do this many firings in one run, so the SQL reads `from.` and `to.`
  dataOutputs: [ods_order, ods_payment]
  activities:
    - name: load_orders
      type: sql
      sql: |
        CREATE TABLE IF NOT EXISTS ods_order (
          id BIGINT, user_id BIGINT, channel TEXT, order_date TEXT, batch TEXT
        );
        CREATE TABLE IF NOT EXISTS ods_payment (order_id BIGINT, amount DOUBLE, fee DOUBLE, batch TEXT);
        DELETE FROM ods_order WHERE batch BETWEEN '${from.yyyyMMddHH}' AND '${to.yyyyMMddHH}';
        DELETE FROM ods_payment WHERE batch BETWEEN '${from.yyyyMMddHH}' AND '${to.yyyyMMddHH}';

        INSERT INTO ods_order
        WITH RECURSIVE
          hours(at) AS (
            SELECT '${from.yyyy-MM-dd HH}:00:00'
            UNION ALL SELECT datetime(at, '+6 hours') FROM hours WHERE at < '${to.yyyy-MM-dd HH}:00:00'
          ),
          n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50)
        SELECT strftime('%Y%m%d%H', at) * 100 + i, (i * 7 + strftime('%Y%m%d', at)) % 40 + 1,
               CASE i % 3 WHEN 0 THEN 'web' ELSE 'app' END, date(at), strftime('%Y%m%d%H', at)
        FROM hours JOIN n ON i <= 20 + strftime('%Y%m%d', at) % 7 + strftime('%H', at);

        INSERT INTO ods_payment
        SELECT id, 10 + id % 89, 0.5, batch FROM ods_order
        WHERE batch BETWEEN '${from.yyyyMMddHH}' AND '${to.yyyyMMddHH}' AND id % 10 > 0;
