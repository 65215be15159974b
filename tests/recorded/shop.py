"""The graph on which the logs beside this were recorded. Neither it nor they may ever change."""

import datetime as dt

import graphreplay as gr


def build(device):
    accounts = {
        "id": [1, 2, 3],
        "name": ["Ada", "Bo", "Cyrus the Younger"],
        "tags": [["new", "vip"], [], None],
        "open": [True, False, None],
        "since": [dt.date(2020, 1, day) for day in (1, 2, 3)],
    }
    payments = {
        "src": [1, 1, 1, 2, 3],
        "dst": [2, 3, 3, 3, 1],
        "amount": [0.1, 0.2, 0.3, 20.0, 0.05],
        "at": [dt.datetime(2024, 5, day, tzinfo=dt.UTC) for day in range(1, 6)],
    }
    return gr.Graph.from_frames(accounts, payments, device=device)
