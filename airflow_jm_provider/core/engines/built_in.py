"""The adapters that come with this package."""

#: By connection type, which is also sqlglot's name for each. The first is the default for showing code.
BUILT_IN = {
    "sqlite": f"{__package__}.sqlite:Sqlite",
    "postgres": f"{__package__}.postgres:Postgres",
    "mysql": f"{__package__}.mysql:Mysql",
    "duckdb": f"{__package__}.duckdb:Duckdb",
    "trino": f"{__package__}.trino:Trino",
}
