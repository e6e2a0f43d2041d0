CREATE SCHEMA IF NOT EXISTS iceberg.mart;
CREATE TABLE IF NOT EXISTS iceberg.mart.lineitem AS SELECT * FROM tpch.tiny.lineitem;
CREATE TABLE IF NOT EXISTS iceberg.mart.orders AS SELECT * FROM tpch.tiny.orders;
CREATE TABLE IF NOT EXISTS iceberg.mart.customer AS SELECT * FROM tpch.tiny.customer;
