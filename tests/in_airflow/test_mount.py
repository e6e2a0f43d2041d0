"""Airflow's parser takes fewer settings than argparse, and one that it lacks would hide every command of ours."""

from argparse import ArgumentParser

import pytest

from airflow_jm_provider.cli.mount import airflow_commands


@pytest.mark.parametrize(("given", "token"), [([], False), (["--token"], None), (["--token", "abc"], "abc")])
def test_airflows_parser_takes_every_option(given, token):
    (group,) = airflow_commands()
    parser = ArgumentParser()
    for argument in next(command for command in group.subcommands if command.name == "connect").args:
        argument.add_to_parser(parser)
    assert parser.parse_args(given).token == token
