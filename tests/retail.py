"""A small warehouse of logical tables, as documents that a test can edit."""

from tests.support import files


def field(name, expression, type="BIGINT"):
    return {"name": name, "type": type, "expression": expression}


def table(name, kind, key, fields, sources=(), cron="0 2 * * *", **spec):
    spec = {"tableType": kind, "connection": "warehouse", "trigger": {"cronExpression": cron}, **spec}
    spec |= {"primaryKey": key, "fields": fields, **({"sources": list(sources)} if sources else {})}
    return {"kind": "LogicalTable", "metadata": {"name": name}, "spec": spec}


def metrics(fact, atomic, filters=None, type="BIGINT"):
    spec = {
        "table": fact,
        "atomicMetrics": [{"name": name, "type": type, "expression": text} for name, text in atomic.items()],
        "businessFilters": [{"name": name, "condition": text} for name, text in (filters or {}).items()],
    }
    return {"kind": "Metrics", "metadata": {"name": f"{fact}_metrics"}, "spec": spec}


class Retail:
    def __init__(self):
        self.users = table(
            "dim_user",
            "dimension",
            ["user_id"],
            [field("user_id", "u.id"), field("email", "u.email", "TEXT"), field("region", "region", "TEXT")],
            [{"name": "u", "table": "ods_user"}],
        )
        self.orders = table(
            "fct_order",
            "fact",
            ["order_id"],
            [
                field("order_id", "o.id"),
                field("user_id", "o.user_id"),
                field("channel", "o.channel", "TEXT"),
                field("amount", "p.amount", "DOUBLE"),
                field("fee", "p.fee", "DOUBLE"),
                field("region", "u.region", "TEXT"),
            ],
            [
                {"name": "o", "table": "ods_order", "where": "o.order_date = '${DATE}'"},
                {"name": "p", "table": "ods_payment", "join": "p.order_id = o.id", "where": "p.void = 0"},
                {"name": "u", "table": "dim_user", "join": "u.user_id = o.user_id"},
            ],
        )
        self.orders["spec"]["trigger"]["startDate"] = "2026-03-02"
        self.metrics = {
            "kind": "Metrics",
            "metadata": {"name": "order_metrics"},
            "spec": {
                "table": "fct_order",
                "atomicMetrics": [
                    {"name": "pay", "type": "DOUBLE", "expression": "sum(amount)"},
                    {"name": "orders", "type": "BIGINT", "expression": "count(*)"},
                    {"name": "regions", "type": "BIGINT", "expression": "count(distinct region)"},
                ],
                "businessFilters": [{"name": "app", "condition": "channel = 'app'"}],
            },
        }
        self.summary = table(
            "dws_user",
            "summary",
            ["user_id"],
            [
                {"name": "orders_1d", "atomicMetric": "orders", "owner": "retail", "priority": 2},
                {"name": "app_orders_2d", "atomicMetric": "orders", "businessFilter": "app", "period": "2d"},
                {"name": "pay_3d", "atomicMetric": "pay", "period": "3d", "owner": "finance", "priority": 5},
                {"name": "app_pay_3d", "atomicMetric": "pay", "businessFilter": "app", "period": "3d"},
                {"name": "app_regions_4d", "atomicMetric": "regions", "businessFilter": "app", "period": "4d"},
                {"name": "pay_5d", "atomicMetric": "pay", "period": "5d"},
            ],
            cron="0 3 * * *",
        )
        self.others = []

    def field(self, name, of=None):
        return next(field for field in (of or self.orders)["spec"]["fields"] if field["name"] == name)

    @property
    def files(self):
        return files(self.users, self.orders, self.metrics, self.summary, *self.others)
