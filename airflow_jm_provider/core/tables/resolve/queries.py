"""A source that is a query: its columns, what each reads, and which dates of logical tables it reads."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import cast

from sqlglot import TokenType, exp
from sqlglot.tokenizer_core import Token

from airflow_jm_provider.core.cycles.variables import VARIABLE
from airflow_jm_provider.core.errors import JmError
from airflow_jm_provider.core.tables.model.dates import Dates, stated_dates, unclear_dates_error
from airflow_jm_provider.core.tables.model.expressions import Edit, Reference, apply_edits
from airflow_jm_provider.core.tables.model.fingerprints import digest, sql_tokens
from airflow_jm_provider.core.tables.model.parsing import parse_query, parse_table, stand_in
from airflow_jm_provider.core.tables.model.table import DS, Read, Ref, Table
from airflow_jm_provider.core.tables.resolve.fields import check_dates
from airflow_jm_provider.core.tables.resolve.query_rows import NOTHING, Column, Mention, Origins
from airflow_jm_provider.core.tables.resolve.query_walk import QueryWalk

_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
_AFTER_ITEMS = {
    TokenType[name]
    for name in "FROM WHERE GROUP_BY HAVING WINDOW QUALIFY ORDER_BY LIMIT OFFSET FETCH UNION EXCEPT INTERSECT".split()  # noqa: SIM905
}


class Query:
    """A source that is a SELECT, analysed.

    `logical` is given the parts of a table's name, and returns the logical table of that name if there is one.
    """

    def __init__(self, text: str, table: Table, logical: Callable[[Sequence[str]], Table | None]) -> None:
        self._written, self._table = text, table
        #: In `text`, each logical table is replaced by this and its index in `reads`. It holds the digest of the query,
        #: so the query cannot contain it by chance.
        self.placeholder = f"jm_{digest(text)}_"
        self.parsed = parse_query(text, table.spec.dialect)
        self.walk = QueryWalk(self.parsed.tree, lambda node: logical([part.name for part in node.parts]))
        self.result = self.walk.result
        self._mentions = sorted(self.walk.mentions.values(), key=_span)
        self._reads = {each: Read(each.logical, self._dates(each)) for each in self._mentions if each.logical}
        self.reads = list(self._reads.values())
        #: The read that its FROM starts with, if that is a logical table.
        self.main = self._reads.get(self.result.first) if self.result.first else None

    @cached_property
    def text(self) -> str:
        """The query as it was written, with a placeholder for each logical table."""
        sql = self.parsed.text
        edits = [(t.start, t.end + 1, "") for t in self.parsed.tokens if t.token_type is TokenType.SEMICOLON]
        for n, mention in enumerate(self._reads):
            name = mention.node.this.meta
            alias = "" if mention.node.alias else f" AS {sql[name['start'] : name['end'] + 1]}"
            edits.append((*_span(mention), f"{self.placeholder}{n}{alias}"))
        return self._with_variables(apply_edits(sql, edits)).strip()

    @cached_property
    def raw_names(self) -> list[str]:
        """The raw tables that it names, in the form of a source's `table`."""
        found = []
        for mention in (each for each in self._mentions if not each.logical):
            with suppress(JmError):
                parse_table(name := self._name(mention))
                found.append(name)
        return list(dict.fromkeys(found))

    @cached_property
    def needs(self) -> dict[Read, set[str]]:
        """The fields of logical tables that must exist for it to run, whether or not they reach its result."""
        found: defaultdict[Read, set[str]] = defaultdict(set)
        renamed = {Column(m, new) for m, read in self._reads.items() for new in self.former_names(read.table).values()}
        for origin in self.walk.used | self.result.everything | renamed:
            if isinstance(origin, Column) and (up := origin.mention.logical) and origin.name in up.owned:
                found[self._reads[origin.mention]].add(origin.name)
        return found

    @property
    def gives_business_date(self) -> bool:
        """Whether its column `ds` is a constant, or the `ds` of a logical table of which one date is read."""
        columns = [each for each in self.result.of(DS) if isinstance(each, Column)]
        return all(each.name == DS and each.mention.logical and not self._reads[each.mention].dates for each in columns)

    def former_names(self, table: Table) -> dict[str, str]:
        """Map the earlier names of a logical table's fields that the query still uses to their present names."""
        return {old: new for old, new in table.renamed.items() if old.lower() in self.walk.names}

    def rewritten(self, edits: Iterable[Edit]) -> str:
        """Return the query with these edits of `parsed.text` applied, and its date variables put back."""
        return self._with_variables(apply_edits(self.parsed.text, edits))

    def has(self, name: str) -> bool:
        """Return whether the query is sure to give this column."""
        return self.result.known(name.lower()) is not None

    def inputs(self, names: Iterable[str], with_rows: bool = True) -> set[Ref]:
        """Return the columns that these result columns read. `with_rows` adds those of filters, joins and groups."""
        columns = (
            o for o in self._origins(names).union(self.walk.deciding if with_rows else ()) if isinstance(o, Column)
        )
        return {
            Ref(up.dag_id, name, logical=True) if (up := mention.logical) else Ref(self._name(mention), name)
            for mention, name in columns
        }

    def joined_raw(self, name: str) -> list[str]:
        """Return the raw tables that this column takes values from, other than the one that the query starts with."""
        mentions = {each.mention for each in self.result.of(name.lower()) if isinstance(each, Column)}
        return sorted({self._name(each) for each in mentions if not each.logical and each is not self.result.first})

    def fingerprint(self, names: Iterable[str]) -> str:
        """Digest the query without the SELECT items that these columns do not need, so that those can be edited."""
        needed, sql = self._origins(names) | self.walk.deciding, self.parsed.text
        cuts: list[Edit] = []
        for start, end in sorted(span for item, span in self._items.items() if item not in needed):
            if not cuts or start >= cuts[-1][1]:
                cuts.append((start, end, " "))
        return digest(
            [word for word in sql_tokens(apply_edits(sql, cuts), self._table.spec.dialect) if word not in ",;"]
        )

    def _origins(self, names: Iterable[str]) -> Origins:
        return NOTHING.union(*(self.result.of(name.lower()) for name in names))

    @cached_property
    def _items(self) -> dict[int, tuple[int, int]]:
        """Where each named item of its SELECT lists stands in the text, by the item's `id`."""
        tree, found = self.parsed.tree, dict[int, tuple[int, int]]()
        if tree.find(exp.SetOperation) or any(alias.columns for alias in tree.find_all(exp.TableAlias)):
            return found  # an item's place in its list matters there
        spans = list(_item_spans(self.parsed.tokens))
        for select in tree.find_all(exp.Select):
            for item in select.expressions:
                name = item.args.get("alias") if isinstance(item, exp.Alias) else item.this
                if isinstance(item, exp.Alias | exp.Column) and isinstance(name, exp.Identifier):
                    around = [span for span in spans if span[0] <= name.meta.get("start", -1) < span[1]]
                    found |= {id(item): max(around)} if around else {}
        return found

    def _name(self, mention: Mention) -> str:
        return self._with_variables(self.parsed.text[slice(*_span(mention))])

    def _with_variables(self, sql: str) -> str:
        variables = {stand_in(variable[1]): variable[0] for variable in VARIABLE.finditer(self._written)}
        pattern = "|".join(sorted(variables, key=len, reverse=True))
        return re.sub(pattern, lambda match: variables[match[0]], sql) if variables else sql

    def _dates(self, mention: Mention, asking: tuple[Mention, ...] = ()) -> Dates:
        """Return the dates of a logical table that are read where the query names it.

        The SELECT that names it states them in a condition on `ds`, or on a column that `ds` must equal.
        """
        assert mention.logical
        dates, equals = self._stated(mention, Column(mention, DS))
        for column in () if dates else equals:
            origins = [each for each in self.walk.origins.get(id(column.node), ()) if isinstance(each, Column)]
            if not origins:
                raise unclear_dates_error()
            for other in origins:
                if other.mention.logical and other.name == DS:
                    if other.mention not in (mention, *asking):
                        dates = dates or self._dates(other.mention, (mention, *asking))
                elif not (dates := dates or self._stated(other.mention, other)[0]):
                    raise unclear_dates_error()
        if not dates and not asking and any(self._limits_elsewhere(part, mention) for part in self.walk.conditions):
            raise JmError(
                f"`{mention.logical.name}` gives only its latest date here, so a later condition on its `ds` finds no "
                f"other; put that condition in the SELECT that names `{mention.logical.name}`"
            )
        check_dates(self._table, mention.logical, dates, bool(equals))
        return dates

    def _stated(self, mention: Mention, column: Column) -> tuple[Dates, list[Reference]]:
        def is_date_column(reference: Reference) -> bool:
            return column in self.walk.origins.get(id(reference.node), ())

        return stated_dates([(part, self._written) for part in mention.conditions], is_date_column)

    def _limits_elsewhere(self, condition: exp.Expr, mention: Mention) -> bool:
        """Return whether a condition anywhere in the query asks for particular dates of the mentioned table."""

        def dated(node: exp.Expr) -> set[Mention]:
            origins = self.walk.origins.get(id(node), ())
            return {o.mention for o in origins if isinstance(o, Column) and o.mention.logical and o.name == DS}

        if isinstance(condition, exp.EQ) and dated(condition.left) and dated(condition.right):
            others = (dated(condition.left) | dated(condition.right)) - {mention}
            ours = mention in dated(condition.left) | dated(condition.right)
            return ours and any(self._dates(other, (mention,)) for other in others)
        return any(c.name.lower() == DS and mention in dated(c) for c in condition.find_all(exp.Column))


def queries_of(table: Table) -> dict[str, Query]:
    """Return the table's source queries by alias, typed as `Query`, which offers more than `SourceQuery`."""
    return cast(dict[str, Query], table.queries)


def _span(mention: Mention) -> tuple[int, int]:
    parts = mention.node.parts
    return parts[0].meta["start"], parts[-1].meta["end"] + 1


def _item_spans(tokens: Sequence[Token]) -> Iterator[tuple[int, int]]:
    for n in (n for n, token in enumerate(tokens) if token.token_type is TokenType.SELECT):
        depth, start, end = 0, tokens[n].end + 1, tokens[-1].end + 1
        for token in tokens[n + 1 :]:
            depth += (token.token_type in _OPENING) - (token.token_type in _CLOSING)
            if depth < 0 or (not depth and token.token_type in _AFTER_ITEMS):
                end = token.start
                break
            if not depth and token.token_type in (TokenType.COMMA, TokenType.DISTINCT):
                yield start, token.start
                start = token.end + 1
        yield start, end
