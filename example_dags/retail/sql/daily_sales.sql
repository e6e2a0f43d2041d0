CREATE TABLE IF NOT EXISTS rpt_daily_sales (ds TEXT, region TEXT, orders BIGINT, revenue DOUBLE);
DELETE FROM rpt_daily_sales WHERE ds BETWEEN '${from.DATE}' AND '${to.DATE}';
INSERT INTO rpt_daily_sales
SELECT o.ds, u.region, COUNT(*), SUM(o.amount)
FROM fct_order AS o
JOIN dim_user AS u ON u.user_id = o.user_id AND u.ds = o.ds
WHERE o.ds BETWEEN '${from.DATE}' AND '${to.DATE}'
GROUP BY o.ds, u.region;
