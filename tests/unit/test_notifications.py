"""Which messages go out, and what they say."""

import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta, timezone

import pytest

from airflow_jm_provider.core.notifications.decision import Decider, Delays
from airflow_jm_provider.core.notifications.gauges import count_by_state, slack_by_dag
from airflow_jm_provider.core.notifications.incidents import Delivery
from airflow_jm_provider.core.notifications.message import DeadlineRow, Message, RootCause
from airflow_jm_provider.core.notifications.wording import word_message
from tests.support import utc

MINUTE = timedelta(minutes=1)
START, DUE = utc("2026-03-10T03:00"), utc("2026-03-10T08:00")
DELAYS = Delays.for_interval(MINUTE)


def cause(dag_id="feed", kind="slow", cycle=1, **more):
    repair = {"targets": ["report", "销售"], "from": "2026-03-09", "to": "2026-03-09"} if kind == "failed" else None
    given = {"reason": f"`{dag_id}` is {kind}.", "repair": repair, **more}
    return RootCause(id=f"{dag_id}@{cycle}", kind=kind, dag_id=dag_id, **given)


def row(state, *causes, dag_id="report", done=False, due=DUE, **more):
    estimate = due + (-20 if state == "onTime" else 40) * MINUTE
    given = {"fire_time": due - 120 * MINUTE, "business_date": "2026-03-09", "estimate": estimate, **more}
    return DeadlineRow(dag_id=dag_id, deadline=due, state=state, done=done, causes=causes, **given)


SLOW, FAILED = row("atRisk", cause()), row("atRisk", cause(kind="failed"))
SAFE, DONE = row("onTime"), row("onTime", done=True)
LATE = row("missed", cause(kind="late"), done=True)


@dataclass
class Watch:
    """A destination, and a watcher that checks each minute. Messages go through JSON, as they do in Airflow."""

    now: object = START
    since: object = START
    deliveries: list = field(default_factory=list)
    decider: Decider = field(default_factory=lambda: Decider(DELAYS))

    def see(self, *rows, minutes=2, delivery="sent"):
        """Returns each new message as its kind, the DAG at fault, and the DAGs that it lists."""
        before = len(self.deliveries)
        for _ in range(minutes):
            self.now += MINUTE
            since = {each.dag_id: self.since for each in rows}
            for message in self.decider.due_messages(self.deliveries, rows, since, self.now):
                stored = Message.model_validate_json(message.model_dump_json(by_alias=True))
                self.deliveries.append(Delivery(stored, delivery, self.now))
        new = [delivery.message for delivery in self.deliveries[before:]]
        return [" ".join([m.kind, m.at_fault, *(each.dag_id for each in m.deadlines)]) for m in new]

    def settle(self, state):
        self.deliveries = [
            d._replace(state=state, time=self.now) if d.state == "pending" else d for d in self.deliveries
        ]


@pytest.fixture
def watch():
    return Watch()


def test_one_cause_sends_one_warning_with_all_its_deadlines_and_one_all_clear(watch):
    assert watch.see(SLOW, row("atRisk", cause(), dag_id="sales"), minutes=90) == ["warning feed report sales"]
    assert watch.see(DONE, row("atRisk", cause(), dag_id="sales"), minutes=90) == []
    assert watch.see(DONE, row("onTime", dag_id="sales", done=True), minutes=90) == ["clear feed report sales"]


def test_two_faults_behind_one_deadline_each_send_their_own_and_neither_clears_alone(watch):
    other = cause("stock", "paused")
    assert watch.see(row("atRisk", *FAILED.causes, other)) == ["warning feed report", "warning stock report"]
    assert watch.see(row("atRisk", other), minutes=60) == []
    assert watch.see(DONE) == ["clear feed report", "clear stock report"]


def test_a_risk_that_one_check_alone_sees_sends_nothing(watch):
    assert [watch.see(each, minutes=1) for each in (SLOW, SAFE) * 20] == [[]] * 40


def test_an_estimate_that_hovers_sends_at_most_two_pairs(watch):
    sent = [kind for each in (SLOW, SAFE) * 10 for kind in watch.see(each, minutes=15)] + watch.see(DONE)
    assert sent == ["warning feed report", "clear feed report"] * 2


def test_a_short_calm_is_no_all_clear(watch):
    assert watch.see(SLOW) + watch.see(SAFE, minutes=9) + watch.see(SLOW, minutes=60) == ["warning feed report"]


def test_a_delay_that_turns_into_a_failure_is_told_at_once_and_its_rerun_is_not(watch):
    assert watch.see(SLOW) + watch.see(FAILED) == ["warning feed report", "update feed report"]
    assert watch.see(SLOW, minutes=60) + watch.see(FAILED, minutes=60) == []


def test_a_delay_that_moves_down_the_chain_is_the_same_incident(watch):
    assert watch.see(SLOW) + watch.see(row("atRisk", cause("middle")), minutes=60) == ["warning feed report"]


def test_a_miss_is_never_all_clear(watch):
    watch.see(SLOW)
    assert watch.see(row("missed", cause()), minutes=60) == []
    assert watch.see(LATE, minutes=60) == ["late feed report"]


def test_a_deadline_without_an_estimate_or_without_a_listing_is_never_all_clear(watch):
    watch.see(SLOW)
    assert watch.see(row("onTime", estimate=None), minutes=60) == []
    assert watch.see(minutes=5) + watch.see(SLOW) == []  # its file was broken for a moment
    assert watch.see(minutes=60) == ["unwatched feed report"]


def test_a_check_that_could_not_read_the_records_clears_nothing(watch):
    watch.see(row("atRisk", cause(kind="stale")))
    assert watch.see(row("onTime", done=True, is_unverified=True), minutes=60) == []
    watch.now = DUE + timedelta(days=1)
    assert watch.see(row("onTime", done=True, is_unverified=True), minutes=60) == ["unwatched feed report"]


def test_a_cycle_that_turns_stale_after_its_all_clear_is_told_again(watch):
    assert watch.see(SLOW) + watch.see(DONE) == ["warning feed report", "clear feed report"]
    assert watch.see(row("atRisk", cause(kind="stale")), minutes=60) == ["warning feed report"]
    assert watch.see(LATE, minutes=60) == ["late feed report"]
    assert watch.see(row("missed", cause()), minutes=60) + watch.see(LATE, minutes=60) == []


def test_a_miss_that_nobody_mends_is_let_go_after_a_day(watch):
    watch.see(missed := row("missed", cause(kind="failed")))
    watch.now = DUE + timedelta(hours=23)
    assert watch.see(missed, minutes=59) == []
    assert watch.see(missed, minutes=60) == ["unwatched feed report"]


def test_deadlines_that_join_are_gathered_into_one_update(watch):
    sales, stock = (row("atRisk", cause(), dag_id=name) for name in ("sales", "stock"))
    assert watch.see(SLOW) + watch.see(SLOW, sales, minutes=10) == ["warning feed report"]
    assert watch.see(SLOW, sales, stock, minutes=90) == ["update feed report sales stock"]


def test_further_cycles_of_an_hourly_pipeline_are_no_news_and_are_in_the_closing_message(watch):
    def hours(count, *causes, done=False):
        return [row("missed", *causes, due=DUE + n * 60 * MINUTE, done=done) for n in range(count)]

    sent = [each for count in (1, 2, 3) for each in watch.see(*hours(count, cause()), minutes=60)]
    assert sent + watch.see(*hours(3, cause("report")), minutes=60) == ["warning feed report"]
    assert watch.see(*hours(3, done=True), minutes=60) == ["late feed report report report"]


def test_a_new_failure_is_told_while_yesterday_s_is_still_open(watch):
    watch.see(old := row("missed", cause(kind="failed")), minutes=60)
    new = row("atRisk", cause(kind="failed", cycle=2), due=DUE + timedelta(days=1))
    assert watch.see(old, new, minutes=60) == ["update feed report report"]


def test_a_miss_that_nobody_saw_coming_is_told_once(watch):
    assert watch.see(LATE, minutes=60) == ["late feed report"]


def test_a_new_destination_hears_only_of_each_dag_s_last_miss_and_only_if_it_is_unfinished():
    old = [row("missed", cause(f"feed{n}", "failed"), due=DUE - n * 60 * MINUTE) for n in range(20)]
    watch = Watch(now=DUE + MINUTE, since=DUE + MINUTE)
    assert watch.see(*old, row("missed", dag_id="sales", done=True), minutes=60) == ["warning feed0 report"]


def test_an_all_clear_waits_for_its_warning_and_other_causes_do_not(watch):
    watch.see(SLOW, delivery="pending")
    other = row("atRisk", cause("stock"), dag_id="sales")
    assert watch.see(DONE, other, minutes=60) == ["warning stock sales"]
    watch.settle("sent")
    assert watch.see(DONE, other) == ["clear feed report"]


def test_a_message_that_failed_is_made_anew_after_a_pause_unless_the_risk_has_passed(watch):
    watch.see(SLOW, delivery="failed")
    assert watch.see(FAILED, minutes=9) == []
    assert watch.see(FAILED, delivery="failed") == ["warning feed report"]
    assert watch.see(DONE, minutes=60) == []


def random_night(chance):
    """For each minute, the rows of a few DAGs behind a few feeds. Each ends, in time or not."""
    stories, kinds = [], [[chance.choice(["slow", "failed", "paused"]) for _ in range(12)] for _ in range(3)]
    for name in ("report", "sales", "stock"):
        story, due = [], START + chance.randrange(60, 200) * MINUTE
        while len(story) < 200:
            feeds = chance.sample(range(3), chance.choice([0, 0, 1, 1, 2]))
            for _ in range(chance.choice([1, 1, 3, 12, 40])):
                causes = [cause(f"feed{n}", kinds[n][len(story) // 20]) for n in feeds]
                state = "missed" if START + len(story) * MINUTE > due else "atRisk" if causes else "onTime"
                story.append(row(state, *causes, dag_id=name, due=due))
        story = story[: chance.randrange(30, 200)]
        stories.append(
            (story, row("missed" if story[-1].state == "missed" else "onTime", dag_id=name, due=due, done=True))
        )
    return [[story[minute] if minute < len(story) else end for story, end in stories] for minute in range(201)]


@pytest.mark.parametrize("seed", range(40))
def test_crashes_and_failed_deliveries_repeat_nothing_and_lose_nothing(seed):
    chance, watch = random.Random(seed), Watch()
    servers = [Decider(DELAYS), Decider(DELAYS)]
    night = random_night(chance)
    for rows in night:
        which = chance.randrange(2)
        if chance.random() < 0.1:
            servers[which] = Decider(DELAYS)
        watch.decider, before = servers[which], list(watch.deliveries)
        watch.see(*rows, minutes=1, delivery="pending")
        for message, _, _ in watch.deliveries[len(before) :]:
            threatened = {each.dag_id for each in rows if each.is_threatened}
            listed = {each.dag_id for each in message.deadlines}
            assert listed <= threatened if message.reports_risk else not listed & threatened
            assert message.kind != "clear" or {each.state for each in message.deadlines} == {"onTime"}
        if chance.random() < 0.1:  # the server died before its commit
            watch.deliveries = before
        if chance.random() < 0.4:
            watch.settle("failed" if chance.random() < 0.2 else "sent")
    watch.settle("sent")
    watch.see(*night[-1], minutes=30)

    sent = [delivery.message for delivery in watch.deliveries if delivery.state == "sent"]
    told = {}
    for message in sent:
        facts = {(each.dag_id, c.id, c.kind) for each in message.deadlines for c in message.causes}
        assert (message.kind == "warning") == (message.reports_risk and message.at_fault not in told)
        if message.reports_risk:
            assert facts - told.get(message.at_fault, set()), "it repeats what was said"
            told[message.at_fault] = facts | told.get(message.at_fault, set())
        else:
            assert told.pop(message.at_fault, None) or message.kind == "late"
    assert not told, "a warning was never closed"
    reported_late = Counter(each.dag_id for message in sent for each in message.deadlines if each.has_finished_late)
    assert reported_late.keys() == {each.dag_id for each in night[-1] if each.has_finished_late}


@pytest.mark.parametrize("seed", range(20))
def test_a_fault_that_lasts_is_told_whatever_crashes(seed):
    chance, watch = random.Random(seed), Watch()
    night = random_night(chance)[: chance.randrange(20, 100)]
    for rows in night:
        if chance.random() < 0.2:
            watch.decider = Decider(DELAYS)
        watch.see(*rows, minutes=1, delivery=chance.choice(["sent", "sent", "failed"]))
    watch.see(*night[-1], minutes=45)
    sent = [d.message for d in watch.deliveries if d.state == "sent" and d.message.reports_risk]
    told = {(each.dag_id, c.id, c.kind) for message in sent for each in message.deadlines for c in message.causes}
    assert {(each.dag_id, c.id, c.kind) for each in night[-1] for c in each.causes if c.needs_action} <= told


def test_a_warning_names_the_cause_the_owners_every_deadline_the_repair_and_a_link():
    deadlines = row("missed", estimate=None, owners=("bo",)), row("atRisk", dag_id="销售")
    message = Message(kind="warning", causes=(cause(kind="failed", owners=("al",)),), deadlines=deadlines)
    assert word_message(message, "https://airflow.example.com/plugin/jm#/deadlines").text.splitlines() == [
        "Deadline at risk: report, 销售, because of feed",
        "",
        "Cause: `feed` is failed.",
        "Owner of `feed`: al",
        "- `report` for 2026-03-09 (owner: bo): due 2026-03-10 08:00 UTC, missed, and still not finished",
        "- `销售` for 2026-03-09: due 2026-03-10 08:00 UTC, expected at 08:40 (40 min late)",
        "",
        "To mend it: airflow-jm repair report '销售' --from 2026-03-09 --to 2026-03-09",
        "https://airflow.example.com/plugin/jm#/deadlines?select=report&fire=2026-03-10T06%3A00%3A00%2B00%3A00",
    ]


def test_a_deadline_is_given_in_its_own_zone_with_what_mending_it_now_would_give():
    due = DUE.astimezone(timezone(timedelta(hours=8)))
    blocked = row("atRisk", due=due, estimate=None, estimate_if_mended=due - 50 * MINUTE)
    text = word_message(Message(kind="warning", causes=FAILED.causes, deadlines=(blocked,)), "").text
    assert "due 2026-03-10 16:00 UTC+08:00, expected at 15:10 if mended now (50 min early)" in text


def test_a_late_ending_says_so_and_offers_no_repair():
    message = Message(kind="late", causes=FAILED.causes, deadlines=(LATE, row("onTime", dag_id="sales")))
    wording = word_message(message, "")
    assert (wording.subject, wording.repair) == ("Finished late: report", None)
    assert "finished at 08:40 (40 min late)" in wording.text


def test_a_long_message_is_cut_short_and_keeps_its_link():
    deadlines = tuple(row("atRisk", dag_id=f"report{n}") for n in range(1000))
    wording = word_message(Message(kind="warning", causes=SLOW.causes, deadlines=deadlines), "http://airflow")
    assert len(wording.subject) < 100 and len(wording.deadlines) == 1000
    assert wording.text.splitlines()[-3:] == ["- and 950 more", "", wording.link]


def test_gauges_count_states_and_give_the_least_slack():
    stuck = row("missed", dag_id="stuck", estimate=None)
    rows = [DONE, row("atRisk", due=DUE + MINUTE), row("missed", dag_id="sales", done=True), stuck]
    rows.append(row("onTime", dag_id="new", estimate=None))
    assert count_by_state(rows) == {"on_time": 2, "at_risk": 1, "missed": 2, "overdue": 1}
    assert slack_by_dag(rows, DUE + MINUTE) == {"report": -2400, "sales": -2400, "stuck": -60}
